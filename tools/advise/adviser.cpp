// Hands each of a program's commands to the part of the adviser that accounts for it.
#include "advise/adviser.hpp"

#include <pthread.h>

#include "advise/downloads.hpp"
#include "advise/host_copies.hpp"
#include "advise/kernels.hpp"
#include "advise/ledger.hpp"
#include "advise/lifetimes.hpp"
#include "advise/measuring.hpp"
#include "advise/submit.hpp"
#include "advise/transfers.hpp"
#include "advise/waits.hpp"

namespace zcopy::advise {
namespace {

using Type = Command::Type;

// For a command that moves nothing between the host and a device.
cl_int run_on_device(const Command& command, Queue& queue) {
  const cl_int code = submit(command, queue, {.bytes = command.to.spans.bytes()}).code;
  if (code != CL_SUCCESS) return code;
  {
    const Lock lock(advice_mutex);
    const auto use = [&](const std::shared_ptr<Memory>& memory, Use how) {
      if (!memory) return;
      if (Object* object = object_of(*memory).get()) return note_use(queue, *object, how);
      queue.owes_host = true;
    };
    use(command.from.memory, Use::kNeeds);
    use(command.to.memory, Use::kFills);
    for (const auto& memory : command.objects) use(memory, Use::kNeeds);
    const bool stays_on_device = command.to.memory || command.type == Type::kHint;
    queue.owes_host |= !stays_on_device;
    if (command.type == Type::kHostCode) note_host_code();
    if (is_record_due()) write_record();
  }
  if (command.type == Type::kFree) {
    for (const auto& memory : command.objects) destroy_memory(*memory);
  }
  if (command.blocks) after_wait();
  return code;
}

// Some of these calls have no event.
cl_int run_marker(const Command& command, Queue& queue) {
  const cl_int code = command.submit(command.at.event);
  const Lock lock(advice_mutex);
  if (code == CL_SUCCESS) note_command(queue, command.at);
  queue.owes_host |= command.at.waits > 0;
  return code;
}

cl_int run_copy(const Command& command, Queue& queue) {
  const Side &from = command.from, &to = command.to;
  if (from.spans.empty() || to.spans.empty() || !from.memory == !to.memory)
    return run_on_device(command, queue);
  return read_or_write(command, queue);
}

class Adviser : public Tool {
 public:
  cl_int run(const Command& command) override {
    Queue* queue = is_measuring() ? nullptr : queue_of(command.at.queue);
    if (queue == nullptr) return command.submit(command.at.event);
    switch (command.type) {
      case Type::kLaunch:
        return launch(command, *queue);
      case Type::kCopy:
        return run_copy(command, *queue);
      case Type::kMap:
        return map(command, *queue);
      case Type::kUnmap:
        return unmap(command, *queue);
      case Type::kMarker:
      case Type::kBarrier:
        return run_marker(command, *queue);
      default:
        return run_on_device(command, *queue);
    }
  }

  void create(const char* call, const std::shared_ptr<Memory>& memory,
              const std::function<bool()>& make) override {
    create_memory(call, memory, make);
  }

  void destroy(const char* /*call*/, Memory& memory, bool /*waits*/) override {
    destroy_memory(memory);
  }

  cl_int set_pointer(SetPointer set, cl_kernel kernel, cl_uint index,
                     const void* pointer) override {
    const cl_int code = set(kernel, index, pointer);
    if (code == CL_SUCCESS) note_pointer_argument(kernel, index, pointer);
    return code;
  }

  void add_queue(cl_command_queue queue) override {
    const Lock lock(advice_mutex);
    forget_queue(queue);
  }

  void call_unknown(const char* name, void* /*first_argument*/,
                    const std::function<void()>& call) override {
    call();
    if (is_measuring()) return;
    const Lock lock(advice_mutex);
    distrust_queues();
    if (!totals.unknown_function.empty()) return;
    totals.unknown_function = name;
    use_all_objects();
  }

  void* own_function(std::string_view name) override { return function_for_zcopy(name); }

  void finish() override {
    const Lock lock(advice_mutex);
    judge_downloads(all_addresses().hull());
    write_record(/*is_last=*/true);
  }
};

void before_free(const void* block, size_t bytes) {
  const Span freed{address_of(block), address_of(block) + bytes};
  const Lock lock(advice_mutex);
  judge_downloads(freed);
  forget_copies_at(freed);
}

void before_move(const void* block, size_t bytes) {
  const Span moved{address_of(block), address_of(block) + bytes};
  const Lock lock(advice_mutex);
  drop_watches(moved);
  forget_copies_at(moved);
}

void lock_for_fork() {
  symbols_mutex.lock();
  advice_mutex.lock();
  // The child may be the one that reads them.
  drop_watches(all_addresses().hull());
}

void unlock_after_fork() {
  advice_mutex.unlock();
  symbols_mutex.unlock();
}

void restart_in_child() {
  restart_ledger();
  forget_objects();
  forget_traced_commands();
  forget_downloads();
  unlock_after_fork();
}

}  // namespace

Tool* install(cl_icd_dispatch& table) {
  pthread_atfork(lock_for_fork, unlock_after_fork, restart_in_child);
  install_queue_hooks(table);
  install_kernel_hooks(table);
  install_wait_hooks(table);
  const bool sees_frees = on_free(before_free) && on_move(before_move);
  const Lock lock(advice_mutex);
  read_settings();
  totals.sees_frees = sees_frees;
  write_record();
  return new Adviser;
}

}  // namespace zcopy::advise
