// Files, descriptors, a runtime's own cl_mem, new backings and images.
#include <fstream>

#include "support/routes.hpp"

namespace zcopy::test::import_test {
namespace {

constexpr size_t kCount = 2048;
constexpr size_t kBytes = 4 * kCount;

SUITE_ON_BOTH_QUEUES(Imports);

TEST_P(Imports, RangeOfAFile) {
  const Bytes bytes = pattern(20000, 3);
  const std::string path = temporary_file(bytes);
  for (const size_t offset : {0U, 32U, 4096U + 512U}) {
    const Buffer weights = Buffer::open_file(workspace, path.c_str(), offset, kBytes);
    const Buffer out = Buffer::allocate(workspace, kBytes);
    add(weights.mem(), out.mem(), kCount, 0);
    EXPECT_EQ(contents(out), Bytes(&bytes[offset], &bytes[offset + kBytes]));
    EXPECT_EQ(contents(weights), contents(out));
    EXPECT_FAILS(weights.overwrite<char>(), ZCOPY_ERROR_INVALID_ARGUMENT, "read-only");
    EXPECT_FAILS(copy(workspace, at(weights), at(out), 4), ZCOPY_ERROR_INVALID_ARGUMENT,
                 "read-only");
  }
  if (!is_imitated_gpu()) {
    EXPECT_EQ(Buffer::open_file(workspace, path.c_str()).placement(), expected_placement());
  }
  EXPECT_EQ(Buffer::open_file(workspace, path.c_str(), 20000).size(), 0U);
  EXPECT_FAILS(Buffer::open_file(workspace, path.c_str(), 19999, 2), ZCOPY_ERROR_OUT_OF_RANGE,
               "20000 bytes");
  EXPECT_FAILS(Buffer::open_file(workspace, "/no/such/file"), ZCOPY_ERROR_FILE, "cannot be opened");
  EXPECT_FAILS(Buffer::open_file(workspace, "/"), ZCOPY_ERROR_FILE, "not a regular file");
}

TEST_P(Imports, RangeOfAnOpenFile) {
  const Bytes bytes = pattern(20000, 3);
  const int fd = open_for_reading(temporary_file(bytes));
  const Buffer weights = Buffer::open_descriptor(workspace, fd, 4096, kBytes);
  EXPECT_FAILS(Buffer::open_descriptor(workspace, fd, 19999, 2), ZCOPY_ERROR_OUT_OF_RANGE,
               "20000 bytes");
  close_descriptor(fd);
  EXPECT_EQ(contents(weights), Bytes(&bytes[4096], &bytes[4096 + kBytes]));
  EXPECT_FAILS(weights.overwrite<char>(), ZCOPY_ERROR_INVALID_ARGUMENT, "read-only");
  EXPECT_FAILS(Buffer::open_descriptor(workspace, -1), ZCOPY_ERROR_FILE, "pass an open one");
}

TEST_P(Imports, RangeOfALargeFile) {
  constexpr uint64_t kOffset = (uint64_t{5} << 30) + 4096;
  const std::string path = temporary_file({});
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
      .seekp(kOffset)
      .write(reinterpret_cast<const char*>(pattern(kBytes, 3).data()), kBytes);
  const Buffer weights = Buffer::open_file(workspace, path.c_str(), kOffset);
  const Buffer out = Buffer::allocate(workspace, kBytes);
  add(weights.mem(), out.mem(), kCount, 0);
  EXPECT_EQ(contents(out), pattern(kBytes, 3));
}

TEST_P(Imports, DescriptorCarriesEachFrameAndStaysTheCallers) {
  const MemoryFile camera(Bytes(kBytes + 4096));
  const MemoryFile display(Bytes(kBytes + 4096));
  {
    const Buffer in = Buffer::import(workspace, camera.external(kBytes), ZCOPY_READ);
    const Buffer out = Buffer::import(workspace, display.external(kBytes), ZCOPY_READ_WRITE);
    Io io(workspace);
    io.set_input("x", in);
    io.set_output("y", out);
    for (const unsigned frame : {1U, 2U, 3U}) {
      camera.write(pattern(kBytes, frame));
      run_add(io, kCount, 0);
      EXPECT_EQ(display.read(kBytes), pattern(kBytes, frame));
    }
  }
  Buffer again = Buffer::import(workspace, display.external(kBytes), ZCOPY_READ_WRITE);
  bump(queue(), again, 1);
  again.release();
  EXPECT_EQ(display.read(kBytes), bumped(pattern(kBytes, 3), 1));
}

TEST_P(Imports, BadDescriptors) {
  const MemoryFile file{Bytes(100)};
  EXPECT_FAILS(Buffer::import(workspace, file.external(101), ZCOPY_READ), ZCOPY_ERROR_OUT_OF_RANGE,
               "descriptor's 100");
  zcopy_external_memory memory = file.external(100);
  memory.fd = open_for_reading(temporary_file(Bytes(100)));
  EXPECT_FAILS(Buffer::import(workspace, memory, ZCOPY_WRITE), ZCOPY_ERROR_INVALID_ARGUMENT,
               "read-only");
  close_descriptor(memory.fd);
  memory.fd = -1;
  EXPECT_FAILS(Buffer::import(workspace, memory, ZCOPY_READ), ZCOPY_ERROR_FILE, "descriptor -1");
}

TEST_P(Imports, AdoptedHandleIsCountedAndWrittenBack) {
  const Array array(kCount);
  const cl::Buffer raw(tools::context_of(workspace), CL_MEM_USE_HOST_PTR, kBytes, array.data());
  Buffer adopted = Buffer::adopt(workspace, raw());
  EXPECT_EQ(adopted.mem(), raw());
  EXPECT_EQ(raw.getInfo<CL_MEM_REFERENCE_COUNT>(), 2U);
  EXPECT_FAILS(Buffer::wrap(workspace, array, ZCOPY_READ), ZCOPY_ERROR_OVERLAP, "already a buffer");
  EXPECT_FAILS(Buffer::adopt(Workspace(), raw()), ZCOPY_ERROR_WRONG_OWNER, "another context");
  add(raw(), raw(), kCount, 5);
  adopted.release();
  EXPECT_EQ(words(array), ramp(kCount, 5));
}

TEST_P(Imports, NewBackingReplacesTheOldEverywhere) {
  const Array x(kCount);
  const Array first(kCount);
  const Array second(kCount);
  Buffer out = Buffer::allocate(workspace, kBytes);
  const Buffer view = out.view(0, 16);
  out.set_backing(first.data(), kBytes);
  EXPECT_EQ(out.host_pointer(), first.data());
  EXPECT_FAILS(view.read<char>(), ZCOPY_ERROR_RELEASED, "new backing");
  add(out.mem(), out.mem(), kCount, 7);
  {
    const auto open = out.read<char>();
    EXPECT_FAILS(out.set_backing(second.data(), kBytes), ZCOPY_ERROR_MAPPED, "unmap");
  }
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", out);
  out.set_backing(second.data(), kBytes);
  run_add(io, kCount, 2);
  EXPECT_EQ(words(first), ramp(kCount, 7));
  EXPECT_EQ(words(second), ramp(kCount, 2));
}

TEST_P(Imports, ImageWithARowPitchChangesOnlyItsPixels) {
  for (const size_t pitch : {40U, 64U, 42U}) {
    HostVector<uint8_t> in(10 * pitch);
    HostVector<uint8_t> out(10 * pitch, 200);
    const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 10, 10, pitch, 1};
    const Buffer source = Buffer::wrap_image(workspace, in.data(), layout, ZCOPY_READ);
    Buffer target = Buffer::wrap_image(workspace, out.data(), layout, ZCOPY_WRITE);
    cl::Kernel kernel = kernel_named("brighten");
    const auto brighten = [&] {
      source.set_kernel_arg(kernel(), 0);
      target.set_kernel_arg(kernel(), 1);
      queue.enqueueNDRangeKernel(kernel, cl::NullRange, {10, 10});
    };
    const auto expect = [&](uint8_t level) {
      Bytes expected(10 * pitch, 200);
      for (size_t row = 0; row < 10; ++row)
        std::fill_n(&expected[row * pitch], 40, level + row + 1);
      EXPECT_EQ(Bytes(out.begin(), out.end()), expected) << pitch;
    };
    for (size_t row = 0; row < 10; ++row)
      copy(workspace, at(source, row * pitch), at(Bytes(40, 5 + row).data()), 40);
    brighten();
    {
      const auto mapped = target.read<uint8_t>();
      expect(5);
    }
    EXPECT_FAILS(target.read<uint8_t>(4, 8), ZCOPY_ERROR_INVALID_ARGUMENT, "whole rows");

    Io io(workspace);
    io.set_input("x", source);
    io.set_output("y", target);
    for (size_t row = 0; row < 10; ++row) std::fill_n(&in[row * pitch], 40, 50 + row);
    io.run([&](auto&) { brighten(); });
    expect(50);
  }
}

TEST_P(Imports, PaddedImageIsInPlaceOnlyIfItsLastRowIsPaddedToo) {
  HostVector<uint8_t> pixels(640);
  zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 16, 10, 64, 0};
  const auto placement = [&] {
    return Buffer::wrap_image(workspace, pixels.data(), layout, ZCOPY_READ).placement();
  };
  const zcopy_placement dense = placement();
  layout.width = 10;
  EXPECT_EQ(placement(), ZCOPY_STAGED);
  layout.last_row_is_padded = 1;
  EXPECT_EQ(placement(), dense);
}

TEST_P(Imports, HostMemoryThatTheHostMayNotUseIsRefused) {
  const Array array(kCount);
  const cl::Buffer closed(tools::context_of(workspace), CL_MEM_USE_HOST_PTR | CL_MEM_HOST_NO_ACCESS,
                          array.bytes(), array.data());
  EXPECT_FAILS(Buffer::adopt(workspace, closed()), ZCOPY_ERROR_UNSUPPORTED, "CL_MEM_HOST_");
}

TEST_P(Imports, FirstViewIsNoParentOfTheOthers) {
  const Buffer arena = Buffer::allocate(workspace, 8192);
  const Buffer first = arena.view(0, 4096);
  EXPECT_EQ(cl::Buffer(first.mem(), true).getInfo<CL_MEM_SIZE>(), 4096U);
  EXPECT_EQ(first.view(0, 4096).mem(), first.mem());
  EXPECT_EQ(arena.view(0, 8192).mem(), arena.mem());
}

TEST_P(Imports, BadImages) {
  const Array array(kCount);
  const auto wrap = [&](cl_channel_order order, size_t width, size_t pitch) {
    return Buffer::wrap_image(workspace, array.data(),
                              {sizeof(zcopy_image_layout), {order, CL_FLOAT}, width, 4, pitch, 0},
                              ZCOPY_READ);
  };
  EXPECT_FAILS(wrap(CL_RGBA, 10, 10), ZCOPY_ERROR_INVALID_ARGUMENT, "160 bytes");
  EXPECT_FAILS(wrap(CL_RGBA, size_t{1} << 30, 0), ZCOPY_ERROR_TOO_LARGE, "limit");
  EXPECT_FAILS(wrap(CL_RGBA, 0, 0), ZCOPY_ERROR_INVALID_ARGUMENT, "empty");
  EXPECT_FAILS(wrap(CL_RGBA, 4, 0).view(0, 16), ZCOPY_ERROR_UNSUPPORTED, "no views");
}

}  // namespace
}  // namespace zcopy::test::import_test
