#include "watch/watch.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <span>
#include <thread>

#include "watch/spans.hpp"

namespace zcopy::watch {
namespace {

// How many watched addresses lie in each page, by the low bits of its number. It spares most calls
// of free() any lock.
constexpr size_t kPageBits = 12;
std::array<std::atomic<uint32_t>, 1 << 16> starts_in_page;
OnFree report_free = nullptr;
OnFree report_move = nullptr;
const auto find_block_end = reinterpret_cast<decltype(&zcopy_preload_block_end)>(
    dlsym(RTLD_DEFAULT, "zcopy_preload_block_end"));

template <const OnFree& Report>
void report_if_watched(const void* block, size_t bytes) {
  if (Mutex::any_is_held()) return;
  const size_t first = address_of(block) >> kPageBits;
  const size_t pages = std::min((bytes >> kPageBits) + 2, starts_in_page.size());
  for (size_t page = first; page < first + pages; ++page) {
    if (starts_in_page[page % starts_in_page.size()].load(std::memory_order_relaxed) == 0) continue;
    const int saved_errno = errno;
    Report(block, bytes);
    errno = saved_errno;
    return;
  }
}

// `setter` names a function of the preloaded library's.
bool tell_preload(const char* setter, OnFree report) {
  void* set = dlsym(RTLD_DEFAULT, setter);
  if (set != nullptr) reinterpret_cast<void (*)(OnFree)>(set)(report);
  return set != nullptr;
}

}  // namespace

cl_icd_dispatch next;

double seconds_running() {
  using Clock = std::chrono::steady_clock;
  static const Clock::time_point start = Clock::now();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// It polls, as the command may be waiting for something that the program has yet to do.
bool await(cl_command_queue queue, cl_event event, double seconds) {
  next.clFlush(queue);
  for (const double start = seconds_running();;) {
    cl_int status = -1;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    const double waited = seconds_running() - start;
    if (status <= CL_COMPLETE || waited > seconds) return status == CL_COMPLETE;
    std::this_thread::sleep_for(std::chrono::duration<double>(1e-6 + waited / 16));
  }
}

bool await_turn(cl_command_queue queue, cl_uint waits, const cl_event* wait_list, double seconds) {
  cl_event marker = nullptr;
  if (next.clEnqueueMarkerWithWaitList(queue, waits, wait_list, &marker) != CL_SUCCESS)
    return false;
  const bool reached = await(queue, marker, seconds);
  next.clReleaseEvent(marker);
  return reached;
}

cl_int create_kernels(cl_program program, cl_uint capacity, cl_kernel* out, cl_uint* out_count,
                      const std::function<void(cl_kernel)>& note) {
  cl_uint count = 0;
  const cl_int code = next.clCreateKernelsInProgram(program, capacity, out, &count);
  if (code != CL_SUCCESS) return code;
  if (out_count != nullptr) *out_count = count;
  for (cl_kernel kernel : std::span(out, out != nullptr ? count : 0)) note(kernel);
  return code;
}

std::vector<cl_device_id> devices_of(cl_context context) {
  return list_info<cl_device_id>(next.clGetContextInfo, context, CL_CONTEXT_DEVICES);
}

bool on_free(OnFree report) {
  report_free = report;
  return tell_preload("zcopy_preload_on_free", report_if_watched<report_free>);
}

bool on_move(OnFree report) {
  report_move = report;
  return tell_preload("zcopy_preload_on_move", report_if_watched<report_move>);
}

size_t end_of_heap_block(size_t address) {
  return find_block_end != nullptr ? find_block_end(address) : 0;
}

void watch_start(size_t address, bool watched) {
  starts_in_page[(address >> kPageBits) % starts_in_page.size()] += watched ? 1 : ~0U;
}

}  // namespace zcopy::watch
