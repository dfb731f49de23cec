// Faults of the kinds that runtimes have: in arenas, in the ways that programs are built, in
// handles, and through extensions.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "cases.hpp"

// After the header that chooses the OpenCL version.
#include <zcopy/check.h>

namespace {

constexpr const char* kMove = R"(
kernel void move(global const int* in, global int* out, int from, int to) {
  out[to + get_global_id(0)] = in[from + get_global_id(0)] + 1;
})";

class RuntimeCases : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  // The second tensor's results land 64 elements late, in the third.
  bool overrun_in_arena() {
    const cl::Buffer arena = filled(0);
    const cl::Kernel kernel = mover(arena, arena, 0, faulty_ ? 1024 + 64 : 1024);
    if (const auto name =
            extension<zcopy_check_name_argument_function>(ZCOPY_CHECK_NAME_ARGUMENT_NAME)) {
      name(kernel(), 0, "embedding", 0, 4096);
      name(kernel(), 1, "hidden", 4096, 4096);
    }
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, 1024);
    queue_.enqueueReadBuffer(arena, CL_TRUE, 0, kBytes, y_.data());
    return y_[2047] == 1 && y_[2048] == 0;
  }

  // The kernel gets a bare pointer into the larger allocation.
  bool overrun_of_view() {
    const zcopy::Workspace workspace = zcopy::Workspace::adopt(queue_());
    zcopy::BufferOptions as_svm;
    as_svm.route = ZCOPY_ROUTE_SVM_COARSE;
    const zcopy::Buffer arena =
        zcopy::Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, as_svm);
    const zcopy::Buffer view = arena.view(4, 4096);
    const cl::Buffer in = filled(0);
    const cl::Kernel kernel(program_, "add");
    clSetKernelArg(kernel(), 0, sizeof(cl_mem), &in());
    view.set_kernel_arg(kernel(), 1);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, faulty_ ? 1025 : 1024);
    queue_.finish();
    return true;
  }

  bool unwritten_tensor_in_arena() {
    const cl::Buffer arena = plain();
    queue_.enqueueWriteBuffer(arena, CL_TRUE, 0, 4096, x_.data());
    queue_.enqueueNDRangeKernel(mover(arena, arena, 0, 2048), cl::NullRange, 1024);
    queue_.enqueueNDRangeKernel(mover(arena, arena, faulty_ ? 1024 : 2048, 4096), cl::NullRange,
                                1024);
    queue_.finish();
    return true;
  }

  // Both launches have the one buffer as both arguments.
  bool race_in_arena() {
    const cl::Buffer arena = filled(0);
    const cl::CommandQueue other(context_);
    queue_.enqueueNDRangeKernel(mover(arena, arena, 0, 1024), cl::NullRange, 1024);
    other.enqueueNDRangeKernel(mover(arena, arena, faulty_ ? 1024 : 0, 2048), cl::NullRange, 1024);
    other.finish();
    queue_.finish();
    return true;
  }

  // Only one launch in the middle strays, in a large buffer, while a user event is open.
  bool one_launch_of_many() {
    constexpr int kLarge = 10 << 20;
    const cl::Buffer in = filled(0), out(context_, CL_MEM_READ_WRITE, kLarge * sizeof(int));
    cl::UserEvent open(context_);
    cl::Kernel kernel = mover(in, out, 0, 0);
    for (int i = 0; i < 300; ++i) {
      kernel.setArg(3, kLarge - 16 + (faulty_ && i == 211 ? 1 : 0));
      queue_.enqueueNDRangeKernel(kernel, cl::NullRange, 16);
    }
    queue_.finish();
    open.setStatus(CL_COMPLETE);
    return true;
  }

  // The file is gone by the first launch.
  bool overrun_in_included_file() {
    std::filesystem::create_directories("my kernels");
    std::ofstream("my kernels/move.cl") << "// It has no printf.\n" << kMove;
    cl::Program program(context_, "#include \"move.cl\"");
    std::filesystem::current_path("my kernels");
    program.build("-I .");
    std::filesystem::remove("move.cl");
    return overruns(program);
  }

  bool overrun_in_linked_program() {
    const cl::Program header(
        context_, "typedef struct { int i; } place; void put(global int* to, place at);"),
        library(context_,
                "#include \"put.h\"\nvoid put(global int* to, place at) { to[at.i] = 1; }"),
        user(context_, R"(#include "put.h"
          kernel void move(global int* in, global int* out, int from, int to) { put(out, (place){to + get_global_id(0)}); })");
    const char* name = "put.h";
    for (const cl::Program* unit : {&user, &library})
      clCompileProgram((*unit)(), 0, nullptr, "", 1, &header(), &name, nullptr, nullptr);
    return overruns(cl::linkProgram(user, library));
  }

  // The program keeps its binary in a file, from one run to the next.
  bool overrun_in_cached_binary() {
    if (!std::filesystem::exists("move.bin")) {
      const auto binary = built(kMove).getInfo<CL_PROGRAM_BINARIES>()[0];
      std::ofstream("move.bin", std::ios::binary) << std::string(binary.begin(), binary.end());
    }
    std::ifstream file("move.bin", std::ios::binary);
    const cl::Program program(context_, context_.getInfo<CL_CONTEXT_DEVICES>(),
                              {{std::istreambuf_iterator(file), {}}});
    program.build();
    return overruns(program);
  }

  bool crash_in_cached_binary() {
    from_ = faulty_ ? INT32_MAX : 0;
    return overrun_in_cached_binary();
  }

  bool overrun_with_properties() {
    const cl_mem_properties none = 0;
    const cl::Buffer in = filled(0), out(clCreateBufferWithProperties(context_(), &none, 0, kBytes,
                                                                      nullptr, nullptr));
    queue_.enqueueNDRangeKernel(mover(in, out, 0, faulty_ ? 1 : 0), cl::NullRange, kCount);
    return fetch(out) == 1;
  }

  // Its sub-buffer keeps the released one's memory, so a driver that takes the launch survives it.
  bool released_argument() {
    cl::Buffer in = filled(0);
    const cl::Buffer keeper = sub_buffer(in, 0), out = plain();
    const cl::Kernel kernel = bound("add", in, out);
    if (faulty_) in = cl::Buffer();
    const cl_int code = clEnqueueNDRangeKernel(queue_(), kernel(), 1, nullptr, &kCount, nullptr, 0,
                                               nullptr, nullptr);
    return code == CL_SUCCESS && fetch(out) == 1;
  }

  bool ignored_error() {
    const cl::Buffer in = filled(0), out = filled(0);
    const cl::Kernel kernel = mover(in, out, 0, 16);
    const cl_long to = 0;
    clSetKernelArg(kernel(), 3, sizeof to, &to);
    if (!faulty_) clSetKernelArg(kernel(), 3, sizeof(int), &to);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, 16);
    return fetch(out) == 1;
  }

  bool write_past_host_array() {
    const std::vector<int> values(kCount);
    const cl::Buffer buffer = filled(0);
    queue_.enqueueWriteBuffer(buffer, CL_TRUE, 0, kBytes / 2 + (faulty_ ? 4 : 0),
                              &values[kCount / 2]);
    add(buffer, buffer);
    return fetch(buffer) == 1;
  }

  bool leaked_events() {
    const cl::Buffer buffer = filled(0);
    const cl::Kernel kernel = bound("add", buffer, buffer);
    const size_t items = 16;
    for (int i = 0; i < 2000; ++i) {
      cl_event event = nullptr;
      clEnqueueNDRangeKernel(queue_(), kernel(), 1, nullptr, &items, nullptr, 0, nullptr, &event);
      if (!faulty_) clReleaseEvent(event);
    }
    return fetch(buffer) == 2000;
  }

  bool one_leak_of_each_kind() {
    const cl::Buffer buffer = filled(0);
    const cl::Kernel kernel = bound("add", buffer, buffer);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
    if (faulty_) {
      clRetainContext(context_());
      clRetainCommandQueue(queue_());
      clRetainProgram(program_());
      clRetainKernel(kernel());
      clRetainMemObject(buffer());
      clRetainSampler(cl::Sampler(context_, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST)());
      clSetUserEventStatus(clCreateUserEvent(context_(), nullptr), CL_COMPLETE);
      clSVMAlloc(context_(), 0, 64, 0);
    }
    return fetch(buffer) == 1;
  }

  // It is enqueued twice, after its kernel's arguments have changed.
  bool overrun_in_command_buffer() {
    using Handle = void*;
    const cl::Buffer out = filled(0);
    Handle commands = extension<Handle (*)(cl_uint, const cl_command_queue*, void*, cl_int*)>(
        "clCreateCommandBufferKHR")(1, &queue_(), nullptr, nullptr);
    const cl::Buffer in = filled(4);
    cl::Kernel kernel = mover(in, out, 0, faulty_ ? 1 : 0);
    extension<cl_int (*)(Handle, void*, void*, cl_kernel, cl_uint, void*, const size_t*, void*,
                         cl_uint, void*, void*, void*)>("clCommandNDRangeKernelKHR")(
        commands, nullptr, nullptr, kernel(), 1, nullptr, &kCount, nullptr, 0, nullptr, nullptr,
        nullptr);
    copy_in(commands, out, in);
    extension<cl_int (*)(Handle)>("clFinalizeCommandBufferKHR")(commands);
    kernel.setArg(3, 0);
    cl::Event done;
    for (int i = 0; i < 2; ++i) {
      done = cl::Event();
      extension<cl_int (*)(cl_uint, void*, Handle, cl_uint, void*, cl_event*)>(
          "clEnqueueCommandBufferKHR")(0, nullptr, commands, 0, nullptr, &done());
      done.wait();
    }
    extension<cl_int (*)(Handle)>("clReleaseCommandBufferKHR")(commands);
    return fetch(in) == 6 && done.getInfo<CL_EVENT_COMMAND_TYPE>() == CL_COMMAND_COMMAND_BUFFER_KHR;
  }

  bool usm_overrun() { return through_usm(kCount + (faulty_ ? 1 : 0), kBytes); }
  bool usm_unwritten() { return through_usm(kCount, faulty_ ? kBytes / 2 : kBytes); }

  bool race_in_queue_of_extension() {
    const std::array<cl_properties, 3> any_order{CL_QUEUE_PROPERTIES,
                                                 CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    const cl::CommandQueue queue(extension<decltype(&clCreateCommandQueueWithProperties)>(
        "clCreateCommandQueueWithPropertiesKHR")(context_(), device()(), any_order.data(),
                                                 nullptr));
    return fill_twice(queue, queue, [] {});
  }

  bool race_with_acquire() {
    const cl::Buffer buffer = filled(0), out = plain();
    const cl::CommandQueue other(context_);
    extension<clEnqueueAcquireExternalMemObjectsKHR_fn>("clEnqueueAcquireEGLObjectsKHR")(
        other(), 1, &buffer(), 0, nullptr, nullptr);
    if (!faulty_) other.finish();
    add(buffer, out);
    other.finish();
    return fetch(out) == 1;
  }

  // The call that the checker does not know stands between two that race, on a queue of its own.
  bool race_around_unknown_call() {
    const cl::CommandQueue second(context_), third(context_);
    const cl::Buffer buffer = filled(0);
    add(buffer, buffer);
    return fill_twice(queue_, second, [&] {
      extension<cl_int (*)(cl_command_queue, cl_uint, void*, void*)>("clEnqueueMysteryTEST")(
          third(), 0, nullptr, nullptr);
      third.finish();
    });
  }

  // The launch is recorded before its input exists, and replayed after.
  bool recorded_launch() {
    const cl::CommandQueue recording(context_, device(), cl_command_queue_properties{1U << 30});
    const cl::Buffer in = plain(), out = plain();
    cl::Kernel kernel(program_, "add");
    kernel.setArg(0, in);
    kernel.setArg(1, out);
    recording.enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
    queue_.enqueueWriteBuffer(in, CL_FALSE, 0, kBytes, x_.data());
    extension<cl_int (*)(cl_command_queue, cl_command_queue)>("clEnqueueRecordingTEST")(
        queue_(), recording());
    return fetch(out) == 1;
  }

 private:
  cl::Device device() const { return context_.getInfo<CL_CONTEXT_DEVICES>()[0]; }

  template <class Function>
  Function extension(const char* name) const {
    return reinterpret_cast<Function>(
        clGetExtensionFunctionAddressForPlatform(device().getInfo<CL_DEVICE_PLATFORM>(), name));
  }

  cl::Kernel mover(const cl::Buffer& in, const cl::Buffer& out, int from, int to,
                   cl::Program program = {}) const {
    cl::Kernel kernel(program() != nullptr ? program : built(kMove), "move");
    kernel.setArg(0, in);
    kernel.setArg(1, out);
    kernel.setArg(2, from);
    kernel.setArg(3, to);
    return kernel;
  }

  bool overruns(const cl::Program& program) const {
    const cl::Buffer in = filled(0), out = plain();
    queue_.enqueueNDRangeKernel(mover(in, out, from_, faulty_ ? 1 : 0, program), cl::NullRange,
                                kCount);
    return fetch(out) == 1;
  }

  // The call got a list of properties in version 0.9.5 of the extension.
  void copy_in(void* commands, const cl::Buffer& from, const cl::Buffer& to) const {
    const auto record = [&](auto... properties) {
      extension<cl_int (*)(void*, void*, decltype(properties)..., cl_mem, cl_mem, size_t, size_t,
                           size_t, cl_uint, void*, void*, void*)>("clCommandCopyBufferKHR")(
          commands, nullptr, properties..., from(), to(), 0, 0, kBytes, 0, nullptr, nullptr,
          nullptr);
    };
    std::array<cl_name_version, 256> all{};
    clGetDeviceInfo(device()(), CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof all, all.data(), nullptr);
    const auto found =
        std::ranges::find(all, std::string_view("cl_khr_command_buffer"),
                          [](const cl_name_version& one) { return std::string_view(one.name); });
    found->version >= CL_MAKE_VERSION(0, 9, 5) ? record(static_cast<void*>(nullptr)) : record();
  }

  bool through_usm(size_t items, size_t written_bytes) {
    const auto allocate = extension<clDeviceMemAllocINTEL_fn>("clDeviceMemAllocINTEL");
    const auto copy = extension<clEnqueueMemcpyINTEL_fn>("clEnqueueMemcpyINTEL");
    void* in = allocate(context_(), device()(), nullptr, 2 * kBytes, 0, nullptr);
    void* out = allocate(context_(), device()(), nullptr, kBytes, 0, nullptr);
    copy(queue_(), CL_TRUE, in, x_.data(), written_bytes, 0, nullptr, nullptr);
    extension<clEnqueueMemFillINTEL_fn>("clEnqueueMemFillINTEL")(
        queue_(), static_cast<char*>(in) + kBytes, x_.data(), 4, kBytes, 0, nullptr, nullptr);
    const cl::Kernel kernel(program_, "add");
    for (const cl_uint index : {0, 1}) {
      extension<clSetKernelArgMemPointerINTEL_fn>("clSetKernelArgMemPointerINTEL")(
          kernel(), index, index == 0 ? in : out);
    }
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, items);
    copy(queue_(), CL_TRUE, y_.data(), out, kBytes, 0, nullptr, nullptr);
    for (void* block : {in, out}) extension<clMemFreeINTEL_fn>("clMemFreeINTEL")(context_(), block);
    return y_[9] == 1;
  }

  bool fill_twice(const cl::CommandQueue& first, const cl::CommandQueue& second,
                  const std::function<void()>& between) {
    const cl::Buffer buffer = plain();
    first.enqueueFillBuffer(buffer, 0, 0, kBytes);
    if (!faulty_) first.finish();
    between();
    second.enqueueFillBuffer(buffer, 0, 0, kBytes);
    first.finish();
    second.finish();
    add(buffer, buffer);
    return fetch(buffer) == 1;
  }

  int from_ = 0;
};

}  // namespace

CaseTable runtime_cases() {
  return {CASE(RuntimeCases, overrun_in_arena),
          CASE(RuntimeCases, overrun_of_view),
          CASE(RuntimeCases, unwritten_tensor_in_arena),
          CASE(RuntimeCases, race_in_arena),
          CASE(RuntimeCases, one_launch_of_many),
          CASE(RuntimeCases, overrun_in_included_file),
          CASE(RuntimeCases, overrun_in_linked_program),
          CASE(RuntimeCases, overrun_in_cached_binary),
          CASE(RuntimeCases, crash_in_cached_binary),
          CASE(RuntimeCases, overrun_with_properties),
          CASE(RuntimeCases, released_argument),
          CASE(RuntimeCases, ignored_error),
          CASE(RuntimeCases, write_past_host_array),
          CASE(RuntimeCases, leaked_events),
          CASE(RuntimeCases, one_leak_of_each_kind),
          CASE(RuntimeCases, overrun_in_command_buffer),
          CASE(RuntimeCases, usm_overrun),
          CASE(RuntimeCases, usm_unwritten),
          CASE(RuntimeCases, race_in_queue_of_extension),
          CASE(RuntimeCases, race_with_acquire),
          CASE(RuntimeCases, race_around_unknown_call),
          CASE(RuntimeCases, recorded_launch)};
}
