// Bad input gives its own status and a useful message, and leaves everything usable.
#include "support/fixture.hpp"

namespace zcopy::test::error_test {
namespace {

constexpr size_t kCount = 1024;

class Errors : public OnQueue {
 protected:
  Errors() {
    io.set_input("x", x);
    io.set_output("y", y);
  }
  void TearDown() override {
    EXPECT_EQ(words(x), ramp(kCount, 1));
    run_add(io, kCount, 1);
    EXPECT_EQ(words(y), ramp(kCount, 2));
  }

  Array x{kCount, 1};
  Array y{kCount};
  Io io{workspace};
};

TEST_F(Errors, NullPointers) {
  EXPECT_FAILS(Buffer::wrap(workspace, nullptr, 64, ZCOPY_READ), ZCOPY_ERROR_NULL_POINTER,
               "is null");
  EXPECT_FAILS(io.set_input("x", nullptr, 64), ZCOPY_ERROR_NULL_POINTER, "is null");
  EXPECT_FAILS(io.set_input(nullptr, x), ZCOPY_ERROR_NULL_POINTER, "the name");
  EXPECT_FAILS(io.set_input("x", Buffer()), ZCOPY_ERROR_NULL_POINTER, "the buffer");
  EXPECT_FAILS(Workspace::adopt(nullptr), ZCOPY_ERROR_NULL_POINTER, "the queue");
  EXPECT_EQ(zcopy_io_create(workspace.get(), nullptr), ZCOPY_ERROR_NULL_POINTER);
  zcopy_io* created = io.get();
  EXPECT_EQ(zcopy_io_create(nullptr, &created), ZCOPY_ERROR_NULL_POINTER);
  EXPECT_EQ(created, nullptr);
  EXPECT_EQ(zcopy_buffer_release(nullptr), ZCOPY_OK);
  zcopy_io_release(nullptr);
  zcopy_workspace_release(nullptr);
}

TEST_F(Errors, SizePastTheLimitNamesBothNumbers) {
  const size_t limit = cl::Device(workspace.device(), true).getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  EXPECT_FAILS(Buffer::allocate(workspace, limit + 1), ZCOPY_ERROR_TOO_LARGE,
               std::to_string(limit + 1));
  EXPECT_FAILS(io.set_input("x", x.data(), limit + 1), ZCOPY_ERROR_TOO_LARGE,
               std::to_string(limit));
  EXPECT_FAILS(Buffer::wrap(workspace, x.data(), SIZE_MAX, ZCOPY_READ), ZCOPY_ERROR_TOO_LARGE,
               "limit");
  void* block = nullptr;
  EXPECT_EQ(zcopy_host_allocate(SIZE_MAX, &block), ZCOPY_ERROR_OUT_OF_MEMORY);
}

TEST_F(Errors, RangesThatLeaveTheBufferOrWrapRound) {
  const Buffer buffer = Buffer::allocate(workspace, 100);
  EXPECT_FAILS(buffer.read<char>(1, 100), ZCOPY_ERROR_OUT_OF_RANGE, "100 bytes at offset 1");
  EXPECT_FAILS(buffer.read<char>(SIZE_MAX - 1, 4), ZCOPY_ERROR_OUT_OF_RANGE, "outside");
  EXPECT_FAILS(buffer.read<double>(SIZE_MAX / 8 + 1, 1), ZCOPY_ERROR_OUT_OF_RANGE, "outside");
  EXPECT_FAILS(io.set_input("x", buffer, 101), ZCOPY_ERROR_OUT_OF_RANGE, "101");
}

TEST_F(Errors, NamesAndDirections) {
  EXPECT_FAILS(io.set_output("x", y), ZCOPY_ERROR_INVALID_ARGUMENT, "cannot change direction");
  EXPECT_FAILS(io.unbind("z"), ZCOPY_ERROR_UNKNOWN_NAME, "'z'");
  EXPECT_FAILS(io.begin()["z"], ZCOPY_ERROR_UNKNOWN_NAME, "'x' 'y'");
  EXPECT_FAILS(io.set_output("y", Buffer::allocate(workspace, 8, ZCOPY_READ)),
               ZCOPY_ERROR_INVALID_ARGUMENT, "cannot be an output");
  EXPECT_FAILS(io.set_input("x", Buffer::allocate(workspace, 8, ZCOPY_WRITE)),
               ZCOPY_ERROR_INVALID_ARGUMENT, "cannot be an input");
  EXPECT_FAILS(io.set_input("x", Buffer::allocate(Workspace(), 8)), ZCOPY_ERROR_WRONG_OWNER,
               "another OpenCL context");
}

TEST_F(Errors, CallsOutOfOrder) {
  const Buffer buffer = Buffer::allocate(workspace, 64);
  cl_mem mem = nullptr;
  EXPECT_FAILS(check(zcopy_io_end(io.get())), ZCOPY_ERROR_NOT_IN_RUN, "zcopy_io_begin");
  EXPECT_FAILS(check(zcopy_io_mem(io.get(), "x", &mem)), ZCOPY_ERROR_NOT_IN_RUN, "zcopy_io_begin");
  {
    const auto view = buffer.read<char>();
    EXPECT_FAILS(io.set_input("extra", buffer), ZCOPY_ERROR_MAPPED, "unmap");
  }
  io.set_input("extra", buffer);
  {
    const auto view = buffer.read<char>();
    EXPECT_FAILS(io.begin(), ZCOPY_ERROR_MAPPED, "'extra'");
  }
  const auto run = io.begin();
  EXPECT_FAILS(io.begin(), ZCOPY_ERROR_IN_RUN, "zcopy_io_end");
  EXPECT_FAILS(io.set_input("x", y), ZCOPY_ERROR_IN_RUN, "zcopy_io_end");
  EXPECT_FAILS(buffer.read<char>(), ZCOPY_ERROR_IN_RUN, "zcopy_io_end");
}

TEST_F(Errors, FailedEventEndsTheRunWithItsCode) {
  cl::UserEvent failed(tools::context_of(workspace));
  failed.setStatus(CL_OUT_OF_RESOURCES);
  EXPECT_FAILS(io.begin().end({failed()}), ZCOPY_ERROR_COMMAND_FAILED, "failed with CL_");
  EXPECT_LT(zcopy_last_opencl_error(), 0);
  EXPECT_FAILS(io.begin().end_async({failed()}), ZCOPY_ERROR_COMMAND_FAILED, "failed with CL_");
  const Buffer buffer = Buffer::allocate(workspace, 64);
  EXPECT_FAILS(buffer.map_async<char>(ZCOPY_READ, {failed()}), ZCOPY_ERROR_COMMAND_FAILED,
               "failed with CL_");
  EXPECT_EQ(zcopy_buffer_unmap(buffer.get()), ZCOPY_ERROR_NOT_MAPPED);
}

TEST_F(Errors, BadOptions) {
  BufferOptions options;
  options.kernel_alignment = 24;
  EXPECT_FAILS(Buffer::allocate(workspace, 8, ZCOPY_READ, options), ZCOPY_ERROR_INVALID_ARGUMENT,
               "power of two");
  options.struct_size = 0;
  EXPECT_FAILS(Buffer::allocate(workspace, 8, ZCOPY_READ, options), ZCOPY_ERROR_INVALID_ARGUMENT,
               "_INIT");
  EXPECT_FAILS(Buffer::allocate(workspace, 8, static_cast<zcopy_access>(9)),
               ZCOPY_ERROR_INVALID_ARGUMENT, "not an access");
  EXPECT_FAILS(select_device("no such thing"), ZCOPY_ERROR_NO_DEVICE, workspace.device_name());
  EXPECT_FAILS(select_device("99"), ZCOPY_ERROR_NO_DEVICE, "'99'");
}

TEST_F(Errors, OptionsFromOlderAndNewerPrograms) {
  BufferOptions older;
  older.struct_size = sizeof(size_t);
  older.kernel_alignment = 24;  // Past the stated size, so never read.
  EXPECT_NO_THROW(Buffer::allocate(workspace, 8, ZCOPY_READ, older));

  struct {
    zcopy_buffer_options known = ZCOPY_BUFFER_OPTIONS_INIT;
    size_t added = 0;
  } newer;
  newer.known.struct_size = sizeof newer;
  EXPECT_NO_THROW(Buffer::allocate(workspace, 8, ZCOPY_READ, newer.known));
  newer.added = 1;
  EXPECT_FAILS(Buffer::allocate(workspace, 8, ZCOPY_READ, newer.known), ZCOPY_ERROR_UNSUPPORTED,
               "version");
}

TEST_F(Errors, EachThreadHasItsOwnMessage) {
  EXPECT_FAILS(io.unbind("mine"), ZCOPY_ERROR_UNKNOWN_NAME, "mine");
  std::thread([] {
    EXPECT_STREQ(zcopy_last_error(), "");
    EXPECT_EQ(zcopy_io_begin(nullptr), ZCOPY_ERROR_NULL_POINTER);
  }).join();
  EXPECT_THAT(zcopy_last_error(), HasSubstr("mine"));
}

}  // namespace
}  // namespace zcopy::test::error_test
