#include "check/kernels/launch.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "check/handles/errors.hpp"
#include "check/host/maps.hpp"
#include "check/kernels/margins.hpp"
#include "check/kernels/verdict.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

// Whether the user's options ask for what only an instrumented kernel can show.
bool is_chosen(const std::string& name) {
  static const auto& patterns = *new std::vector<std::string>([] {
    const char* given = std::getenv(kKernelsVariable);
    std::istringstream words(given != nullptr ? given : "*");
    return std::vector<std::string>(std::istream_iterator<std::string>(words), {});
  }());
  constexpr std::array kNeedKernels{Kind::kOutOfBoundsWrite,
                                    Kind::kOutOfBoundsRead,
                                    Kind::kUninitializedRead,
                                    Kind::kForbiddenAccess,
                                    Kind::kRace,
                                    Kind::kStaleRead,
                                    Kind::kUseWhileMapped,
                                    Kind::kMisalignedPointer};
  return !std::ranges::all_of(kNeedKernels, is_skipped) &&
         std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) == 0;
         });
}

class Launcher {
 public:
  Launcher(const Command& command, Kernel kernel)
      : command_(command),
        kernel_(std::move(kernel)),
        context_(info<cl_context>(next.clGetKernelInfo, command.kernel, CL_KERNEL_CONTEXT)),
        device_(info<cl_device_id>(next.clGetCommandQueueInfo, command.at.queue, CL_QUEUE_DEVICE)),
        is_chosen_(is_chosen(kernel_.name)) {}

  cl_int run() {
    const auto instrumented = find_instrumented();
    const auto launch = std::make_shared<Launch>();
    launch->operands =
        operands_of(kernel_, instrumented ? instrumented->kernel.parameters
                                          : parameters_from_driver(command_.kernel, kernel_));
    if (std::ranges::any_of(launch->operands, &Operand::is_released))
      obstacle_ = "an argument had been released";
    if (instrumented && obstacle_.empty()) record_ = std::make_shared<Record>(instrumented);

    Step step(command_, kernel_.name);
    launch->grid = command_.grid;
    launch->moment = step.moment();
    launch->use = step.shared_use();
    std::unique_lock lock(state().mutex);
    check_operands(step, kernel_, launch->operands);
    plan_judgement(step, launch);
    if (!record_ && is_chosen_) with_margins_ = fit_for_margins(step, launch->operands);
    const bool may_wait = step.may_wait();
    lock.unlock();

    // A kernel that crashes on a CPU takes the program with it, and the finding is then this one.
    const auto suspicion = may_wait && is_chosen_ ? suspect_crash(*launch) : nullptr;
    return step.submit([&](cl_event* event) {
      const cl_int code = submit(step, instrumented.get(), event);
      if (code != CL_SUCCESS) return code;
      count(Seen::kLaunch);
      if (!is_chosen_) count(Seen::kLeftOutLaunch);
      if (is_chosen_ && !obstacle_.empty()) note_gap(kernel_.name, obstacle_, 1);
      if (suspicion) wait_patiently(command_.at.queue, *event);
      return code;
    });
  }

 private:
  std::shared_ptr<const Instrumented> find_instrumented() {
    if (!is_chosen_) return nullptr;
    if (!kernel_.distrusted_by.empty()) {
      obstacle_ = kernel_.distrusted_by + " may have changed it";
      return nullptr;
    }
    auto instrumented =
        kernel_.program->instrumented(kernel_.name, context_, device_, /*few_registers=*/false);
    obstacle_ = instrumented->kernel.refusal;
    if (obstacle_.empty() && instrumented->kernel.parameters.size() != kernel_.arguments.size())
      obstacle_ = "Clang and the driver disagree about its parameters";
    return obstacle_.empty() ? instrumented : nullptr;
  }

  // Needs State::mutex.
  void plan_judgement(Step& step, const std::shared_ptr<Launch>& launch) {
    const bool has_svm =
        std::ranges::any_of(kernel_.arguments, &Argument::set_pointer) || !kernel_.settings.empty();
    if (has_svm && (!record_ || record_->kernel().may_escape)) step.may_touch_anything();
    if (has_svm && !record_) ++state().epoch;
    if (record_) {
      set_bounds(*launch, *record_);
      step.needs(record_);
    }
    // The step keeps the record, whose end calls the driver, until no lock is held.
    step.then([launch, record = record_.get()](bool succeeded) {
      if (!succeeded) return;
      if (record == nullptr || !record->has_arrived()) {
        if (record != nullptr && record->was_launched())
          note_gap(launch->use->kernel, "its record could not be read", 1);
        return assume_accesses(launch->operands, launch->moment, *launch->use);
      }
      if (judge_record(*launch, *record)) count(Seen::kCheckedLaunch);
    });
  }

  std::unique_ptr<Suspicion> suspect_crash(const Launch& launch) const {
    size_t widest = record_ ? 1 : instrument::kSinkAlignment;
    for (size_t i = 0; record_ && i < record_->kernel().sites.size(); ++i)
      widest = std::max(widest, record_->kernel().sites[i].alignment);
    const auto skewed = std::ranges::find_if(launch.operands, [&](const Operand& operand) {
      return operand.wrapped_address().value_or(0) % widest != 0;
    });
    const bool has_svm = std::ranges::any_of(kernel_.arguments, &Argument::set_pointer);
    if ((record_ && skewed == launch.operands.end()) || has_svm || !has_only_cpus(context_))
      return nullptr;
    if (skewed == launch.operands.end())
      return std::make_unique<Suspicion>(Kind::kKernelCrash, Subject{"kernel"}, *launch.use,
                                         "the kernel crashed");
    const size_t address = *skewed->wrapped_address();
    return std::make_unique<Suspicion>(
        Kind::kMisalignedPointer, *skewed->object->subject, skewed->use_in(*launch.use),
        tools::text("the kernel crashed, with a host pointer that is aligned to only ",
                    alignment_of(address), " bytes"));
  }

  cl_int submit_instrumented(const Instrumented& instrumented, cl_mem record,
                             cl_event* event) const {
    const auto kernel = instrumented.program ? kernel_.remake(instrumented.program.get()) : nullptr;
    if (!kernel) return CL_INVALID_KERNEL_ARGS;
    cl_int code =
        next.clSetKernelArg(kernel.get(), kernel_.arguments.size(), sizeof(cl_mem), &record);
    if (code == CL_SUCCESS) code = command_.launch(kernel.get(), event);
    if (code == CL_SUCCESS) record_->launched(kernel);
    return code;
  }

  // If the instrumented kernel does not run, the program's own does, or gives its own error.
  cl_int submit(const Step& step, const Instrumented* instrumented, cl_event* event) {
    if (!with_margins_.empty()) return launch_with_margins(step, kernel_, with_margins_, event);
    if (!record_) return command_.submit(event);
    cl_mem record = record_->upload(context_);
    cl_int code =
        record != nullptr ? submit_instrumented(*instrumented, record, event) : CL_OUT_OF_RESOURCES;
    if (record != nullptr && code == CL_OUT_OF_RESOURCES) {
      code = submit_instrumented(
          *kernel_.program->instrumented(kernel_.name, context_, device_, /*few_registers=*/true),
          record, event);
    }
    if (code == CL_SUCCESS) return code;
    obstacle_ = "the driver would not launch it once instrumented: " + error_name(code);
    return command_.submit(event);
  }

  const Command& command_;
  Kernel kernel_;
  cl_context context_;
  cl_device_id device_;
  bool is_chosen_;
  std::string obstacle_;  // Why it runs as it is.
  std::shared_ptr<Record> record_;
  std::vector<Operand> with_margins_;
};

}  // namespace

cl_int run_launch(const Command& command) {
  std::optional<Kernel> kernel = copy_of_kernel(command.kernel);
  const bool is_complete = kernel && std::ranges::all_of(kernel->arguments, &Argument::is_set);
  if (is_complete && command.at.queue != nullptr)
    return Launcher(command, std::move(*kernel)).run();

  // The driver is likely to refuse it.
  Step step(command, kernel ? kernel->name : "");
  {
    const Lock lock(state().mutex);
    step.may_touch_anything();
  }
  const cl_int code = step.submit(command.submit);
  if (code != CL_SUCCESS) return code;
  count(Seen::kLaunch);
  note_gap(text_info(next.clGetKernelInfo, command.kernel, CL_KERNEL_FUNCTION_NAME),
           "the checker did not see it made, or its arguments set", 1);
  const Lock lock(state().mutex);
  ++state().epoch;
  return code;
}

void give_up_recorded(const Command& command) {
  count(Seen::kLaunch);
  note_gap(text_info(next.clGetKernelInfo, command.kernel, CL_KERNEL_FUNCTION_NAME),
           "it was recorded, and the checker cannot follow its replays", 1);
  const std::optional<Kernel> kernel = copy_of_kernel(command.kernel);
  if (!kernel) return;
  const auto operands = operands_of(*kernel, parameters_from_driver(command.kernel, *kernel));
  const Lock lock(state().mutex);
  end_watches(all_addresses());
  for (const Operand& operand : operands) {
    if (operand.memory) object_of(*operand.memory)->family->is_imported = true;
  }
}

}  // namespace zcopy::checker
