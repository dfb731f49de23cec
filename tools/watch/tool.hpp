// What the layer makes of a program's calls, and the tool that it hands them to.
#pragma once

#include <tuple>

#include "watch/memory.hpp"

namespace zcopy::watch {

// Bytes of some memory or, if there is none, addresses of the host's. No spans means that they are
// not known, or that the driver will refuse them.
struct Side {
  std::shared_ptr<Memory> memory{};
  Spans spans{};
};

struct Mapping {
  cl_map_flags flags = 0;
  // For a map, the driver sets these two as it is submitted.
  void* pointer = nullptr;
  Spans addresses{};
};

struct Grid {
  std::array<size_t, 3> offset{};
  std::array<size_t, 3> size{1, 1, 1};
};

// Any call that enqueues something, whichever function or extension it came through.
struct Command {
  enum class Type {
    kCopy,   // From `from` to `to`: also a read, a write, or a fill, which has no `from`.
    kMap,    // Of `from`.
    kUnmap,  // Of `from`, which has no spans.
    kLaunch,
    kAcquire,  // Of `objects`, which others may have written.
    kRelease,
    kFree,  // Of `objects`.
    kHint,  // It changes no byte, and may move `objects`.
    kMarker,
    kBarrier,
    kHostCode,  // It runs a function of the program's, which may do anything, on `objects`.
  };

  const char* name;
  Type type;
  Enqueue at;
  Submit submit;
  bool blocks = false;
  Side from{};
  Side to{};
  std::vector<std::shared_ptr<Memory>> objects{};
  Mapping* mapping = nullptr;

  // For a copy from the host: enqueues a read of the bytes that it is about to replace. Their
  // place is moved from the source's by `distance` bytes.
  std::function<cl_int(size_t distance, cl_event*)> read_back{};

  cl_kernel kernel = nullptr;
  Grid grid{};
  // Like `submit`, with another kernel.
  std::function<cl_int(cl_kernel, cl_event*)> launch{};
};

using SetPointer = cl_int (*)(cl_kernel, cl_uint, const void*);

// No Mutex is held when these are called.
class Tool {
 public:
  virtual ~Tool() = default;

  // Must submit the command, and return what that returned.
  virtual cl_int run(const Command& command) = 0;
  // Must call `make`, which completes the memory and returns whether the driver made it.
  virtual void create(const char* call, const std::shared_ptr<Memory>& memory,
                      const std::function<bool()>& make) = 0;
  // Unless the driver `waits`, the memory goes at once, whatever commands still use it.
  virtual void destroy(const char* /*call*/, Memory& /*memory*/, bool /*waits*/) {}

  // These come from extensions.
  virtual cl_int set_pointer(SetPointer set, cl_kernel kernel, cl_uint index, const void* pointer) {
    return set(kernel, index, pointer);
  }
  // A launch on a queue of cl_qcom_recordable_queues. It runs only when it is replayed, which the
  // layer may not see, and such a queue takes no other command.
  virtual void note_recorded(const Command& /*launch*/) {
    call_unknown("a recorded launch", nullptr, [] {});
  }
  virtual void add_queue(cl_command_queue /*queue*/) {}
  // A function that the layer does not know is about to be called, and then has returned.
  virtual void call_unknown(const char* /*name*/, void* /*first_argument*/,
                            const std::function<void()>& call) {
    call();
  }
  // One that the tool offers to programs, or null.
  virtual void* own_function(std::string_view /*name*/) { return nullptr; }
  // Whether a command buffer's commands are enqueued one by one, so that the tool sees each.
  virtual bool unpacks_command_buffers() const { return false; }
  // These three serve that. The first keeps the kernel's arguments alive while its result lives.
  virtual std::shared_ptr<void> hold_arguments(cl_kernel /*kernel*/) { return nullptr; }
  virtual void count_command_buffer(void* /*handle*/, bool /*is_made*/) {}
  virtual void disguise(cl_event /*event*/, cl_command_type /*type*/) {}

  // As the process ends. It must call no OpenCL.
  virtual void finish() = 0;
};

extern Tool* tool;
// The layer's own functions, as the program calls them.
extern const cl_icd_dispatch* hooked;

// Makes a command of a call that starts with a queue, and ends with a wait list and an event.
template <class Function, class... Rest>
Command command_of(const char* name, Command::Type type, Function function, cl_command_queue queue,
                   Rest... rest) {
  constexpr size_t kLast = sizeof...(Rest);
  const std::tuple call(queue, rest...);
  return {name,
          type,
          {queue, std::get<kLast - 2>(call), std::get<kLast - 1>(call), std::get<kLast>(call)},
          [function, call](cl_event* event) {
            auto changed = call;
            std::get<kLast>(changed) = event;
            return std::apply(function, changed);
          }};
}

// These three serve SVM and USM alike.
using CopyShared = cl_int (*)(cl_command_queue, cl_bool, void*, const void*, size_t, cl_uint,
                              const cl_event*, cl_event*);
cl_int copy_shared(const char* name, CopyShared copy, const Enqueue& at, cl_bool blocks, void* to,
                   const void* from, size_t bytes);
cl_int fill_shared(Command command, const void* to, size_t bytes);
cl_int hand_over(Command command, cl_uint count, const cl_mem* objects);

void install_transfer_hooks(cl_icd_dispatch& table);
void install_command_hooks(cl_icd_dispatch& table);
void install_extension_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::watch
