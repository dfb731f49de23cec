// Faults with plain buffers, images and SVM, and faults in the order of commands.
#include <dlfcn.h>

#include <memory>

#include "cases.hpp"

namespace {

class DeviceCases : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  bool write_past_end() { return shifted_write(filled(0), 1); }
  bool write_before_start() { return shifted_write(wrap(y_), -1); }
  bool write_past_wrapped_end() {
    return shifted_write({context_, CL_MEM_USE_HOST_PTR, kBytes / 2, y_.data()}, 1);
  }
  bool write_past_sub_buffer() {
    cl::Buffer whole = filled(0);
    const cl_buffer_region half{0, kBytes / 2};
    return shifted_write(whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &half), 1);
  }

  bool write_to_read_only() {
    const cl::Buffer out = filled(0, faulty_ ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY);
    add(filled(0), out);
    return fetch(out) == 1;
  }

  bool read_of_write_only() {
    const cl::Buffer out = filled(0, faulty_ ? CL_MEM_WRITE_ONLY : CL_MEM_READ_WRITE);
    launch("sum", filled(0), out, kCount);
    return fetch(out) == 1;
  }

  bool sum_into_new_buffer() {
    const cl::Buffer out = faulty_ ? plain() : filled(0);
    launch("sum", filled(0), out, kCount);
    return fetch(out) == 1;
  }

  bool half_written_input() {
    const cl::Buffer in = plain(), out = plain();
    queue_.enqueueWriteBuffer(in, CL_TRUE, 0, kBytes / 2, x_.data());
    launch("add", in, out, faulty_ ? kCount : kCount / 2);
    return fetch(out) == 1;
  }

  bool read_of_new_buffer() {
    const cl::Buffer in = filled(0), out = plain();
    add(in, faulty_ ? in : out);
    return fetch(out) == 1;
  }

  bool unwritten_image() {
    const cl::Image2D image(context_, CL_MEM_READ_WRITE, {CL_RGBA, CL_SIGNED_INT32}, 16, 4);
    const cl::Buffer out = plain();
    if (!faulty_) queue_.enqueueWriteImage(image, CL_TRUE, {0, 0, 0}, {16, 4, 1}, 0, 0, x_.data());
    cl::Kernel look(program_, "look");
    look.setArg(0, image);
    look.setArg(1, out);
    queue_.enqueueNDRangeKernel(look, cl::NullRange, 16);
    return fetch(out) == 0;
  }

  bool race_of_two_queues() { return race(queue_, cl::CommandQueue(context_)); }
  bool race_in_one_queue() {
    const cl::CommandQueue any_order(context_, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    return race(any_order, any_order);
  }

  // Both queues read the input, and each writes its own half of the output.
  bool race_over_halves() {
    const cl::Buffer in = filled(0), out = filled(0);
    const cl::CommandQueue other(context_);
    queue_.enqueueNDRangeKernel(bound("add", in, out), cl::NullRange, kCount / 2);
    other.enqueueNDRangeKernel(bound("add", in, out), faulty_ ? 8 : kCount / 2, kCount / 2);
    other.finish();
    return fetch(out) == 1;
  }

  bool early_read() {
    const cl::Buffer out = plain();
    add(filled(0), out);
    queue_.enqueueReadBuffer(out, CL_FALSE, 0, kBytes, y_.data());
    if (!faulty_) queue_.finish();
    const bool right = y_[kCount / 2] == 1;
    queue_.finish();
    return right;
  }

  bool read_after_unmap() {
    const cl::Buffer out = plain();
    add(filled(0), out);
    int* mapped = map(out, CL_MAP_READ);
    const int before = mapped[kCount / 2];
    unmap(out, mapped);
    return (faulty_ ? mapped[kCount / 2] : before) == 1;
  }

  bool free_before_write_ends() {
    const cl::Buffer buffer = plain();
    auto source = std::make_unique<int[]>(kCount);
    queue_.enqueueWriteBuffer(buffer, CL_FALSE, 0, kBytes, source.get());
    if (!faulty_) queue_.finish();
    source.reset();
    add(buffer, buffer);
    return fetch(buffer) == 1;
  }

  bool free_under_kernel() {
    auto memory = std::make_unique<int[]>(kCount);
    const cl::Buffer out = plain();
    {
      const cl::Buffer in(context_, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, kBytes, memory.get());
      queue_.enqueueNDRangeKernel(bound("add", in, out), cl::NullRange, kCount);
    }
    if (!faulty_) queue_.finish();
    memory.reset();
    return fetch(out) == 1;
  }

  bool misaligned_for_cast() {
    const cl::Buffer in(context_, CL_MEM_USE_HOST_PTR, size_t{4096}, x_.data() + (faulty_ ? 1 : 8));
    const cl::Buffer out = plain();
    launch("cast", in, out, 128);
    return fetch(out) == 0;
  }

  bool wild_index() {
    const cl::Buffer out = filled(1);
    launch("gather", filled(faulty_ ? 1 << 28 : 0), out, 16);
    return fetch(out) == 0;
  }

  bool svm_read_without_map() {
    int* block = svm_block();
    add_in_svm(block);
    queue_.finish();
    if (!faulty_) svm_map(block, CL_MAP_READ);
    const bool right = block[kCount / 2] == 1;
    if (!faulty_) svm_unmap(block);
    clSVMFree(context_(), block);
    return right;
  }

  // The kernel only reads the block, as a write after the free could corrupt the heap.
  bool svm_freed_under_kernel() {
    int* block = svm_block();
    const cl::Buffer out = plain();
    const cl::Kernel kernel = bound("add", out, out);
    clSetKernelArgSVMPointer(kernel(), 0, block);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
    if (!faulty_) queue_.finish();
    clSVMFree(context_(), block);
    return fetch(out) == 1;
  }

  bool svm_write_past_end() {
    int* block = svm_block(kBytes / 2);
    const cl::Buffer in = filled(0);
    const cl::Kernel kernel(program_, "add");
    clSetKernelArg(kernel(), 0, sizeof(cl_mem), &in());
    clSetKernelArgSVMPointer(kernel(), 1, block);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, kCount / 2 + (faulty_ ? 1 : 0));
    queue_.finish();
    clSVMFree(context_(), block);
    return true;
  }

  bool binary_write_past_end() {
    reload_as_binary();
    return write_past_end();
  }

  bool overrun_after_dropped_event() {
    clReleaseEvent(clCreateUserEvent(context_(), nullptr));
    return write_past_end();
  }

  bool printing_kernel() { return print(false); }
  bool printing_binary() { return print(true); }

  // As runtimes do that must start where there is no OpenCL.
  bool launch_through_dlopen() {
    const auto enqueue = reinterpret_cast<decltype(&clEnqueueNDRangeKernel)>(
        dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueNDRangeKernel"));
    const cl::Buffer in = wrap(x_), out = wrap(y_);
    enqueue(queue_(), bound("add", in, out)(), 1, nullptr, &kCount, nullptr, 0, nullptr, nullptr);
    queue_.finish();
    return (faulty_ ? y_[9] : fetch(out)) == 1;
  }

 private:
  bool shifted_write(const cl::Buffer& out, int shift) const {
    launch("shift", filled(faulty_ ? shift : 0), out, out.getInfo<CL_MEM_SIZE>() / sizeof(int));
    return fetch(out) == 1;
  }

  void reload_as_binary() {
    program_ = cl::Program(context_, context_.getInfo<CL_CONTEXT_DEVICES>(),
                           program_.getInfo<CL_PROGRAM_BINARIES>());
    program_.build();
  }

  bool print(bool from_binary) {
    constexpr const char* kSay = R"(kernel void say(global int* in, global int* out) {
      int lines = 0;
      printf("from the kernel %d\n", ++lines);
      out[lines == 1 ? 9 : -1] = 1;
    })";
    program_ = built(kSay);
    if (from_binary) reload_as_binary();
    const cl::Buffer out = plain();
    launch("say", filled(0), out, 1);
    return fetch(out) == 1;
  }

  bool race(const cl::CommandQueue& first, const cl::CommandQueue& second) {
    const cl::Buffer in = filled(0), out = filled(0);
    std::vector<cl::Event> added(1);
    first.enqueueNDRangeKernel(bound("add", in, out), cl::NullRange, kCount, cl::NullRange, nullptr,
                               added.data());
    first.flush();
    second.enqueueReadBuffer(out, CL_TRUE, 0, kBytes, y_.data(), faulty_ ? nullptr : &added);
    first.finish();
    return y_[9] == 1;
  }

  int* svm_block(size_t bytes = kBytes) const {
    auto* block = static_cast<int*>(clSVMAlloc(context_(), CL_MEM_READ_WRITE, bytes, 0));
    svm_map(block, CL_MAP_WRITE, bytes);
    std::memset(block, 0, bytes);
    svm_unmap(block);
    return block;
  }
  void svm_map(int* block, cl_map_flags flags, size_t bytes = kBytes) const {
    clEnqueueSVMMap(queue_(), CL_TRUE, flags, block, bytes, 0, nullptr, nullptr);
  }
  void svm_unmap(int* block) const {
    clEnqueueSVMUnmap(queue_(), block, 0, nullptr, nullptr);
    queue_.finish();
  }
  void add_in_svm(int* block) const {
    const cl::Kernel kernel(program_, "add");
    for (const cl_uint index : {0, 1}) clSetKernelArgSVMPointer(kernel(), index, block);
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, kCount);
  }
};

}  // namespace

CaseTable device_cases() {
  return {CASE(DeviceCases, write_past_end),
          CASE(DeviceCases, write_before_start),
          CASE(DeviceCases, write_past_wrapped_end),
          CASE(DeviceCases, write_past_sub_buffer),
          CASE(DeviceCases, write_to_read_only),
          CASE(DeviceCases, read_of_write_only),
          CASE(DeviceCases, sum_into_new_buffer),
          CASE(DeviceCases, half_written_input),
          CASE(DeviceCases, read_of_new_buffer),
          CASE(DeviceCases, unwritten_image),
          CASE(DeviceCases, race_of_two_queues),
          CASE(DeviceCases, race_in_one_queue),
          CASE(DeviceCases, race_over_halves),
          CASE(DeviceCases, early_read),
          CASE(DeviceCases, read_after_unmap),
          CASE(DeviceCases, free_before_write_ends),
          CASE(DeviceCases, free_under_kernel),
          CASE(DeviceCases, misaligned_for_cast),
          CASE(DeviceCases, wild_index),
          CASE(DeviceCases, svm_read_without_map),
          CASE(DeviceCases, svm_freed_under_kernel),
          CASE(DeviceCases, svm_write_past_end),
          CASE(DeviceCases, binary_write_past_end),
          CASE(DeviceCases, printing_binary),
          CASE(DeviceCases, overrun_after_dropped_event),
          CASE(DeviceCases, printing_kernel),
          CASE(DeviceCases, launch_through_dlopen)};
}
