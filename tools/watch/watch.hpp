// What the checker and the adviser share, as they watch a program's calls from inside it.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "watch/preload.hpp"

namespace zcopy::watch {

// The next layer, or the driver. Never call it while holding a Mutex: drivers hold their own locks
// while they run callbacks.
extern cl_icd_dispatch next;

// Lets the handlers of faults and frees tell the layer's own doings from the program's.
class Mutex {
 public:
  void lock() {
    ++held;
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    --held;
  }
  static bool any_is_held() { return held > 0; }

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local int held = 0;
  std::mutex mutex_;
};
using Lock = std::scoped_lock<Mutex>;

double seconds_running();

// Waits for the event, unless that takes longer. Returns whether its command succeeded.
bool await(cl_command_queue queue, cl_event event, double seconds);
// The same for all that a command with this wait list would wait for.
bool await_turn(cl_command_queue queue, cl_uint waits, const cl_event* wait_list, double seconds);

// Calls `report` before the program frees a block that may hold an address given to watch_start.
// Returns false if there is no preloaded library to see that.
bool on_free(OnFree report);
// The same before realloc or mremap.
bool on_move(OnFree report);
void watch_start(size_t address, bool watched);
// Where the block from malloc that holds the address ends. It is 0 if that is not known.
size_t end_of_heap_block(size_t address);

// The answer to a clGet...Info call, or zero.
template <class Value, class Query, class... Keys>
Value info(Query query, Keys... keys) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  query(keys..., sizeof value, &value, nullptr);
  return value;
}

template <class Query, class... Keys>
std::string text_info(Query query, Keys... keys) {
  size_t bytes = 0;
  if (query(keys..., 0, nullptr, &bytes) != CL_SUCCESS) return "";
  std::vector<char> text(bytes + 1);
  query(keys..., bytes, text.data(), nullptr);
  return text.data();
}

template <class Value, class Query, class... Keys>
std::vector<Value> list_info(Query query, Keys... keys) {
  size_t bytes = 0;
  if (query(keys..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  std::vector<Value> values(bytes / sizeof(Value));
  query(keys..., bytes, values.data(), nullptr);
  return values;
}

inline cl_int status_of(cl_event event) {
  return info<cl_int>(next.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

// clCreateKernelsInProgram, which gives each kernel that it makes to `note`.
cl_int create_kernels(cl_program program, cl_uint capacity, cl_kernel* out, cl_uint* out_count,
                      const std::function<void(cl_kernel)>& note);

// Empty if the context is not valid.
std::vector<cl_device_id> devices_of(cl_context context);

// The parameters that every command has.
struct Enqueue {
  cl_command_queue queue;
  cl_uint waits = 0;
  const cl_event* wait_list = nullptr;
  cl_event* event = nullptr;
};

// Enqueues a command, with this place for its event.
using Submit = std::function<cl_int(cl_event*)>;

}  // namespace zcopy::watch
