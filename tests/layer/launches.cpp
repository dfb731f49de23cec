// What imitated drivers do to a kernel's buffers at its launch, and to their release after it.
#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "layer/layer.hpp"

namespace zcopy::test::launches {
namespace {

cl_icd_dispatch next;

struct Wrapped {
  bool is_copied;
  int references = 1;  // The program's.
  cl_event last_launch = nullptr;
};

std::recursive_mutex mutex;
auto& wrapped = *new std::map<cl_mem, Wrapped>;
auto& arguments = *new std::map<cl_kernel, std::map<cl_uint, cl_mem>>;

template <class Value>
Value mem_info(cl_mem mem, cl_mem_info name) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  next.clGetMemObjectInfo(mem, name, sizeof(Value), &value, nullptr);
  return value;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                     cl_int* code) {
  cl_mem mem = next.clCreateBuffer(context, flags, bytes, host, code);
  if (mem != nullptr && personality() != nullptr && (flags & CL_MEM_USE_HOST_PTR) != 0) {
    const std::scoped_lock lock(mutex);
    wrapped[mem] = {personality()->treat({flags, 0, 0, false, true}) == kCopiesAtEachLaunch};
  }
  return mem;
}

cl_int release(cl_mem mem) {
  std::unique_lock lock(mutex);
  cl_event last_launch = nullptr;
  if (const auto found = wrapped.find(mem);
      found != wrapped.end() && --found->second.references == 0)
    last_launch = wrapped.extract(found).mapped().last_launch;
  lock.unlock();
  if (last_launch != nullptr) {
    next.clWaitForEvents(1, &last_launch);
    next.clReleaseEvent(last_launch);
  }
  return next.clReleaseMemObject(mem);
}

// It reads the clock and does not sleep, so that it also takes time under the tests' slow clock.
void take_time() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (std::chrono::steady_clock::now() < end) {
  }
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
              const size_t* items, const size_t* group, cl_uint waits, const cl_event* wait_list,
              cl_event* event) {
  if (personality() == nullptr)
    return next.clEnqueueNDRangeKernel(queue, kernel, axes, offset, items, group, waits, wait_list,
                                       event);
  const std::scoped_lock lock(mutex);
  const auto in_turn = [&](cl_mem from, cl_mem to) {
    next.clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr);
    next.clEnqueueCopyBuffer(queue, from, to, 0, 0, mem_info<size_t>(from, CL_MEM_SIZE), waits,
                             wait_list, nullptr);
    next.clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr);
  };
  std::map<cl_mem, cl_mem> copies;
  for (const auto& [index, mem] : arguments[kernel]) {
    mirror::before_launch(queue, mem);
    if (personality()->slows_kernels_in_place && wrapped.contains(mem)) take_time();
    if (!wrapped.contains(mem) || !wrapped[mem].is_copied) continue;
    if (!copies.contains(mem)) {
      copies[mem] = next.clCreateBuffer(mem_info<cl_context>(mem, CL_MEM_CONTEXT), 0,
                                        mem_info<size_t>(mem, CL_MEM_SIZE), nullptr, nullptr);
      in_turn(mem, copies[mem]);
    }
    next.clSetKernelArg(kernel, index, sizeof(cl_mem), &copies[mem]);
  }
  cl_event done = nullptr;
  const cl_int code = next.clEnqueueNDRangeKernel(queue, kernel, axes, offset, items, group, waits,
                                                  wait_list, &done);
  for (const auto& [mem, copy] : copies) {
    if ((mem_info<cl_mem_flags>(mem, CL_MEM_FLAGS) & CL_MEM_READ_ONLY) == 0) in_turn(copy, mem);
    next.clReleaseMemObject(copy);
  }
  if (code != CL_SUCCESS) return code;
  if (!copies.empty()) {
    next.clReleaseEvent(done);
    next.clEnqueueMarkerWithWaitList(queue, 0, nullptr, &done);
  }
  for (const auto& [index, mem] : arguments[kernel]) {
    if (copies.contains(mem)) next.clSetKernelArg(kernel, index, sizeof(cl_mem), &mem);
    if (!personality()->release_waits || !wrapped.contains(mem)) continue;
    next.clRetainEvent(done);
    if (cl_event earlier = std::exchange(wrapped[mem].last_launch, done))
      next.clReleaseEvent(earlier);
  }
  return event != nullptr ? (*event = done, CL_SUCCESS) : next.clReleaseEvent(done);
}

}  // namespace

void install(cl_icd_dispatch& table) {
  next = table;
  table.clCreateBuffer = create_buffer;
  table.clReleaseMemObject = release;
  table.clEnqueueNDRangeKernel = launch;
  table.clRetainMemObject = [](cl_mem mem) {
    const std::scoped_lock lock(mutex);
    if (wrapped.contains(mem)) ++wrapped[mem].references;
    return next.clRetainMemObject(mem);
  };
  table.clCreateKernel = [](auto... given) {
    cl_kernel kernel = next.clCreateKernel(given...);
    const std::scoped_lock lock(mutex);
    arguments.erase(kernel);
    return kernel;
  };
  table.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
    if (personality() != nullptr && value != nullptr && bytes == sizeof(cl_mem)) {
      const std::scoped_lock lock(mutex);
      arguments[kernel][index] = *static_cast<const cl_mem*>(value);
    }
    return next.clSetKernelArg(kernel, index, bytes, value);
  };
}

}  // namespace zcopy::test::launches
