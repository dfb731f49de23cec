#include "check/checker.hpp"

#include <pthread.h>

#include "check/handles/leaks.hpp"
#include "check/host/loans.hpp"
#include "check/host/maps.hpp"
#include "check/host/watches.hpp"
#include "check/host/wraps.hpp"
#include "check/kernels/arguments.hpp"
#include "check/kernels/launch.hpp"
#include "check/kernels/programs.hpp"
#include "check/order/waits.hpp"
#include "check/transfers.hpp"

// After the layer's header, which chooses the OpenCL version.
#include <zcopy/check.h>

namespace zcopy::checker {
namespace {

static_assert(bit_of(Kind::kKernelCrash) == ZCOPY_CHECK_KERNEL_CRASH);
static_assert(bit_of(Kind::kHostOverrun) == ZCOPY_CHECK_HOST_OVERRUN);

void ignore_findings(cl_mem mem, cl_uint kinds) {
  auto memory = find_memory(mem);
  if (!memory) memory = memory_at(mem);
  if (!memory) return;
  const Lock lock(state().mutex);
  const auto object = object_of(*memory);
  object->subject->ignored |= kinds;
  if (auto& wrap = object->family->wrap; wrap && (kinds & ZCOPY_CHECK_OVERLAPPING_BUFFERS) != 0)
    wrap->is_retired = true;
}

// `past` is what surely ends before the memory is freed. Needs State::mutex.
void check_free(const Object& object, const Clock& past, const Use& use) {
  if (past.covers(object.family->uses - state().order.known())) return;
  report(Kind::kFreedInUse, *object.subject, use,
         "the memory was freed before the program had seen the end of a command that uses it",
         *object.family->last_use);
}

// Needs State::mutex.
void let_go(const std::shared_ptr<Object>& object) {
  end_watches_of_drivers_memory();
  abandon_maps(*object);
  if (state().objects.erase(object) > 0 && --object->family->live_objects == 0)
    close_wrap(*object->family);
}

// Needs State::mutex.
void apply_rules(Step& step) {
  const Command& command = step.command();
  switch (command.type) {
    case Command::Type::kCopy:
      return check_transfer(step);
    case Command::Type::kAcquire:
    case Command::Type::kRelease:
      return check_hand_over(step);
    case Command::Type::kFree:
      for (const auto& memory : command.objects) {
        check_free(*object_of(*memory), step.may_wait() ? step.moment()->past : all_addresses(),
                   step.use());
        let_go(object_of(*memory));
      }
      return;
    case Command::Type::kHostCode:
      if (command.name == std::string_view("clEnqueueNativeKernel"))
        note_gap(command.name, "the checker cannot see what a native kernel does");
      ++state().epoch;
      // When the function runs, the program knows that much.
      program_learns(step.moment()->past);
      return step.may_touch_anything();
    case Command::Type::kHint:
      // A migration may move bytes to or from the host.
      for (const auto& memory : command.objects) {
        step.uses(*object_of(*memory));
        device_reads(step, *object_of(*memory), {}, step.use());
      }
      return;
    default:
      return;
  }
}

class Checker : public Tool {
 public:
  cl_int run(const Command& command) override {
    if (command.type == Command::Type::kLaunch) return run_launch(command);
    if (command.type == Command::Type::kMap) return run_map(command);
    if (command.type == Command::Type::kUnmap) return run_unmap(command);
    Step step(command);
    {
      const Lock lock(state().mutex);
      apply_rules(step);
    }
    return step.submit(command.submit);
  }

  void create(const char* call, const std::shared_ptr<Memory>& memory,
              const std::function<bool()>& make) override {
    const Use use{call, Stack::here()};
    std::unique_lock lock(state().mutex);
    end_watches_of_drivers_memory();
    // The size of an image is not known yet, and the driver is about to read its bytes.
    if (memory->host != nullptr)
      end_watches({address_of(memory->host), memory->bytes > 0 ? memory->bytes : SIZE_MAX / 2});
    lock.unlock();
    if (!make()) return;
    count(Seen::kObject);
    const auto under = memory->host != nullptr ? memory_at(memory->host) : nullptr;
    const bool is_on_cpus = memory->pointer != nullptr && has_only_cpus(memory->context);
    lock.lock();
    const auto object = object_of(*memory, use.where);
    state().objects.insert(object);
    ++object->family->live_objects;
    if (is_on_cpus && memory->type == std::string_view("SVM")) allow_watching_svm(object);
    if (memory->host == nullptr) return;
    const bool fits =
        check_host_range(*object, object->whole.shifted(address_of(memory->host)), use);
    if ((memory->flags & CL_MEM_USE_HOST_PTR) == 0) return;
    if (under) object_of(*under)->family->is_imported = object->family->is_imported = true;
    open_wrap(*object, memory->host, fits);
  }

  void destroy(const char* call, Memory& memory, bool waits) override {
    const Use use{call, waits ? Stack() : Stack::here()};
    const Lock lock(state().mutex);
    const auto object = object_of(memory);
    if (!waits) check_free(*object, {}, use);
    // For USM, the call itself waits.
    if (waits && memory.pointer != nullptr) program_learns(object->family->uses);
    let_go(object);
  }

  cl_int set_pointer(SetPointer set, cl_kernel kernel, cl_uint index,
                     const void* pointer) override {
    return set_pointer_argument(set, kernel, index, pointer);
  }

  void note_recorded(const Command& launch) override { give_up_recorded(launch); }

  void add_queue(cl_command_queue queue) override { open_queue(queue); }

  void call_unknown(const char* name, void* first_argument,
                    const std::function<void()>& call) override {
    note_gap(name, "the checker does not know what this function does");
    follow_unknown_call(name, first_argument, call);
    distrust_kernel(static_cast<cl_kernel>(first_argument), name);
  }

  void* own_function(std::string_view name) override {
    if (name == ZCOPY_CHECK_IGNORE_NAME)
      return reinterpret_cast<void*>(zcopy_check_ignore_function{ignore_findings});
    if (name == ZCOPY_CHECK_NAME_ARGUMENT_NAME)
      return reinterpret_cast<void*>(zcopy_check_name_argument_function{name_argument});
    return nullptr;
  }

  bool unpacks_command_buffers() const override { return true; }

  std::shared_ptr<void> hold_arguments(cl_kernel kernel) override {
    return retain_arguments(kernel);
  }

  void count_command_buffer(void* handle, bool is_made) override {
    if (is_made) return count_made(handle, "command buffer", Stack::here());
    count_released(handle);
  }

  void disguise(cl_event event, cl_command_type type) override {
    const Lock lock(state().mutex);
    state().order.events[event].disguise = type;
  }

  void finish() override {
    const Lock lock(state().mutex);
    judge_leftovers();
    stop_all_watches();
    for (const auto& object : state().objects) {
      abandon_maps(*object);
      close_wrap(*object->family);
    }
    report_leaks();
    close_journal();
  }
};

}  // namespace

Tool* install(cl_icd_dispatch& table) {
  // A fork locks their mutexes in the opposite order.
  open_journal();
  install_leak_hooks(table);
  prepare_watches();
  // What the parent did is not the child's to report.
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   state().objects.clear();
                   abandon_steps();
                   abandon_watches();
                   abandon_loans();
                   state().mutex.unlock();
                 });
  start_loans();
  install_wait_hooks(table);
  install_program_hooks(table);
  install_kernel_hooks(table);
  return new Checker;
}

}  // namespace zcopy::checker
