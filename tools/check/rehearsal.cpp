#include "check/rehearsal.hpp"

#include <algorithm>
#include <fstream>

#include "check/allowance.hpp"
#include "check/twin.hpp"
#include "check/understudy.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

constexpr size_t kMostRehearsedBytes = size_t{1} << 30;
constexpr double kSecondsPerByte = 3e-9;
constexpr double kSecondsToRebuild = 0.5;
// Atomics can make results differ by chance, so a dependence must show this many times in a row.
constexpr int kConfirmations = 4;

using Pick = std::function<bool(const Suspect&)>;

// What a kernel on this device could reach through a pointer that it finds in memory.
Spans shared_addresses(cl_device_id device) {
  Spans addresses;
  if ((info<cl_bitfield>(next.clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES) &
       CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      addresses.add({std::stoull(line, nullptr, 16),
                     std::stoull(line.substr(line.find('-') + 1), nullptr, 16)});
    }
  }
  const Lock lock(state().mutex);
  for (const auto& [begin, object] : state().svm)
    addresses.add({begin, begin + object->subject->bytes + 1});
  return addresses;
}

const char* misuse_of(Kind kind) {
  if (kind == Kind::kRace) return "bytes that an unordered command writes";
  return kind == Kind::kForbiddenAccess ? "what a CL_MEM_WRITE_ONLY object holds"
                                        : "bytes that nothing has written";
}

class Rehearsal {
 public:
  Rehearsal(const Command& command, Launch& launch, Allowance& allowance)
      : use_(command.use()),
        launch_(launch),
        allowance_(allowance),
        stage_(command.enqueue().queue),
        twin_(make_twin(stage_, launch.handle, launch.kernel.signature->name)) {}
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  void perform() {
    prepare();
    first_run();
    count(Seen::kRehearsal);
    if (std::ranges::any_of(launch_.operands, [](const Operand& o) { return !o.suspects.empty(); }))
      try_suspects();
    for (Understudy& each : cast_) each.stand_in.close();
  }

 private:
  Use use_of(const Operand& operand) const {
    return {use_.command, use_.where, use_.kernel, operand.parameter->description};
  }

  void open_all() {
    for (Understudy& each : cast_) each.stand_in.open();
    stage_.finish();
  }

  void prepare() {
    for (Operand& operand : launch_.operands) cast_.emplace_back(stage_, operand, cast_.size());
    for (cl_uint index = 0; const Argument& argument : launch_.kernel.arguments) {
      const auto part = std::ranges::find_if(cast_, [&](const Understudy& each) {
        return each.operand.object == argument.object.lock();
      });
      if (part != cast_.end()) {
        part->stand_in.bind(twin_.kernel, index++, argument.offset);
      } else {
        require(next.clSetKernelArg(twin_.kernel, index++, argument.bytes,
                                    argument.value.empty() ? nullptr : argument.value.data()));
      }
    }
    open_all();
    const Spans shared = shared_addresses(stage_.device());
    for (Understudy& each : cast_) {
      each.keep_start();
      if (!each.holds_any_of(shared)) continue;
      for (Understudy& opened : cast_) opened.stand_in.close();
      const Lock lock(state().mutex);
      make_opaque(launch_.handle);
      throw Cancelled{"a launch was not rehearsed, as its memory holds pointers"};
    }
  }

  // If a CPU device's kernel crashes, it takes the program with it. The finding is then this one.
  void run(const Pick& disturbs, Kind kind, const Operand& operand, const std::string& crash) {
    for (Understudy& each : cast_) {
      each.reset(disturbs);
      each.stand_in.close();
    }
    stage_.finish();
    const Suspicion suspicion(kind, *operand.object->subject, use_of(operand), crash);
    const double start = seconds_running();
    cl_event event = nullptr;
    require(launch_.repeat(stage_.queue(), twin_.kernel, &event));
    stage_.at_end([event] { next.clReleaseEvent(event); });
    stage_.finish();
    const auto time = [&](cl_profiling_info when) {
      return info<cl_ulong>(next.clGetEventProfilingInfo, event, when);
    };
    const double running = 1e-9 * static_cast<double>(time(CL_PROFILING_COMMAND_END) -
                                                      time(CL_PROFILING_COMMAND_START));
    // Some drivers compile at the first launch.
    if (!std::exchange(has_run_, true) && !twin_.is_rebuilt)
      allowance_.refund(seconds_running() - start - running);
    open_all();
  }

  void run_undisturbed() {
    const auto skewed = std::ranges::find_if(launch_.operands, &Operand::skew);
    const Pick none = [](const Suspect&) { return false; };
    if (skewed == launch_.operands.end())
      return run(none, Kind::kKernelCrash, launch_.operands[0], "the kernel crashed");
    run(none, Kind::kMisalignedPointer, *skewed,
        tools::text("the kernel crashed, with a host pointer that is aligned to only ",
                    skewed->skew & (~skewed->skew + 1), " bytes"));
  }

  void first_run() {
    run_undisturbed();
    for (Understudy& each : cast_) each.judge_writes(use_of(each.operand));
  }

  bool repeats() const { return std::ranges::all_of(cast_, &Understudy::repeats_result); }

  bool repeats_undisturbed() {
    run_undisturbed();
    return repeats();
  }

  bool repeats_disturbed(const Pick& disturbs) {
    for (const Operand& operand : launch_.operands) {
      const auto suspect = std::ranges::find_if(operand.suspects, disturbs);
      if (suspect == operand.suspects.end()) continue;
      run(disturbs, suspect->kind, operand,
          tools::text("the kernel crashed when given other values for ", misuse_of(suspect->kind)));
      break;
    }
    return repeats();
  }

  bool depends_on(const Suspect& suspect) {
    for (int i = 0; i < kConfirmations; ++i) {
      if (repeats_disturbed([&](const Suspect& any) { return &any == &suspect; }) ||
          !repeats_undisturbed())
        return false;
    }
    return true;
  }

  void try_suspects() {
    for (Understudy& each : cast_) each.keep_result();
    if (repeats_disturbed([](const Suspect&) { return true; })) {
      for (Understudy& each : cast_) each.find_reach();
      return;
    }
    if (!repeats_undisturbed()) {
      return note_skip(*launch_.operands[0].object->subject, use_,
                       "a kernel's reads were not checked, as its results vary from run to run");
    }
    for (Operand& operand : launch_.operands) {
      for (Suspect& suspect : operand.suspects) {
        suspect.is_read = depends_on(suspect);
        if (!suspect.is_read || suspect.kind == Kind::kRace) continue;
        report(suspect.kind, *operand.object->subject, use_of(operand),
               tools::text("the kernel's results depend on ", misuse_of(suspect.kind)));
      }
    }
  }

  const Use& use_;
  Launch& launch_;
  Allowance& allowance_;
  Stage stage_;
  Twin twin_;
  std::list<Understudy> cast_;
  bool has_run_ = false;
};

}  // namespace

void rehearse(const Command& command, Launch& launch) {
  const Subject& subject = *launch.operands[0].object->subject;
  std::atomic<double>& latest = launch.kernel.signature->rehearsal_seconds;
  size_t bytes = 0;
  for (const Operand& operand : launch.operands) bytes += operand.object->subject->bytes;
  try {
    if (bytes > kMostRehearsedBytes)
      throw Cancelled{"a launch was not rehearsed, as its arguments are over 1 GiB"};
    Allowance allowance(
        subject, command.use(),
        std::max<double>(latest, static_cast<double>(bytes) * kSecondsPerByte +
                                     needs_rebuilding(launch.handle) * kSecondsToRebuild));
    if (!allowance) return;
    const double start = seconds_running();
    const Enqueue& at = command.enqueue();
    if (!await_turn(at.queue, at.waits, at.wait_list, patience()))
      throw Cancelled{"a launch was not rehearsed, as the commands before it failed or took long"};
    allowance.refund(seconds_running() - start);
    Rehearsal(command, launch, allowance).perform();
    latest = allowance.spent();
  } catch (const Cancelled& cancelled) {
    note_skip(subject, command.use(), cancelled.reason);
  } catch (const std::bad_alloc&) {
    note_skip(subject, command.use(), "a launch was not rehearsed, for lack of memory");
  }
}

}  // namespace zcopy::checker
