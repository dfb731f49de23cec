#include "check/step.hpp"

#include <algorithm>

#include "check/handles/errors.hpp"
#include "check/handles/leaks.hpp"
#include "check/host/loans.hpp"
#include "check/host/maps.hpp"
#include "check/host/watches.hpp"
#include "check/host/wraps.hpp"

namespace zcopy::checker {

struct Judgement {
  enum class Phase { kEnqueuing, kRunning, kBeingAsked, kSucceeded, kFailed };

  Judgement() = default;
  Judgement(const Judgement&) = delete;
  Judgement& operator=(const Judgement&) = delete;
  // So the last reference must go while no Mutex is held.
  ~Judgement() {
    if (event != nullptr) next.clReleaseEvent(event);
  }

  size_t ticket = 0;
  Phase phase = Phase::kEnqueuing;
  cl_event event = nullptr;
  std::vector<std::shared_ptr<Family>> families;
  bool touches_anything = false;
  std::vector<Action> actions;
  std::shared_ptr<Evidence> evidence;
};

namespace {

using Phase = Judgement::Phase;
using Judgements = std::list<std::shared_ptr<Judgement>>;

// Guarded by State::mutex.
struct Steps {
  Judgements open;  // In the order of enqueuing.
  Clock waited_for;
  std::set<std::shared_ptr<Family>> to_watch;
  bool has_news = false;  // Something was learnt where it could not be settled.
};
auto& steps = *new Steps;

Role role_of(Command::Type type) {
  if (type == Command::Type::kMarker) return Role::kMarker;
  return type == Command::Type::kBarrier ? Role::kBarrier : Role::kWork;
}

void conclude(Judgement& step, bool succeeded) {
  for (const Action& action : std::exchange(step.actions, {})) action(succeeded);
  for (const auto& family : step.families) {
    --family->open_steps;
    if (family->wrap) steps.to_watch.insert(family);
  }
  if (step.evidence) count_open_checks(-1);
}

// Returns those that it has judged.
Judgements judge_ended() {
  Judgements judged;
  std::set<const Family*> held_up;
  for (auto place = steps.open.begin(); place != steps.open.end();) {
    const auto current = place++;
    Judgement& step = **current;
    const auto is_held_up = [&](const auto& family) { return held_up.contains(family.get()); };
    if (step.phase < Phase::kSucceeded || std::ranges::any_of(step.families, is_held_up)) {
      for (const auto& family : step.families) held_up.insert(family.get());
      continue;
    }
    conclude(step, step.phase == Phase::kSucceeded);
    judged.splice(judged.end(), steps.open, current);
  }
  return judged;
}

// A device that works in place touches the same pages as the host, so only idle ones are watched.
void watch_idle_memory() {
  if (std::ranges::any_of(steps.open, &Judgement::touches_anything)) return;
  std::erase_if(steps.to_watch, [](const std::shared_ptr<Family>& family) {
    if (family->open_steps == 0) watch_wrap(family);
    return true;
  });
  if (steps.open.empty()) watch_unmapped_svm();
  start_watches();
}

// Asks the driver, since the program may only have had the chance to know.
std::vector<Phase> phases_of(const Judgements& asked) {
  std::vector<Phase> phases;
  for (const auto& step : asked) {
    const cl_int status = step->event == nullptr ? CL_COMPLETE
                                                 : info<cl_int>(next.clGetEventInfo, step->event,
                                                                CL_EVENT_COMMAND_EXECUTION_STATUS);
    phases.push_back(status > CL_COMPLETE    ? Phase::kRunning
                     : status == CL_COMPLETE ? Phase::kSucceeded
                                             : Phase::kFailed);
    if (status == CL_COMPLETE && step->evidence) step->evidence->request();
  }
  for (size_t i = 0; const auto& step : asked) {
    if (phases[i++] == Phase::kSucceeded && step->evidence) step->evidence->receive();
  }
  return phases;
}

}  // namespace

Step::Step(const Command& command, std::string kernel)
    : command_(command),
      use_(new Use{command.name, Stack::here(), std::move(kernel)}),
      judgement_(std::make_shared<Judgement>()) {
  std::unique_lock lock(state().mutex);
  if (steps.has_news) {
    lock.unlock();
    settle();
    lock.lock();
  }
  moment_ = std::make_shared<Moment>(state().order.place(command.at, role_of(command.type)));
  judgement_->ticket = moment_->ticket;
  steps.open.push_back(judgement_);
  end_watches_of_drivers_memory();
}

void Step::uses(const Object& object) {
  Family& family = *object.family;
  if (std::ranges::count(judgement_->families, object.family) > 0) return;
  judgement_->families.push_back(object.family);
  ++family.open_steps;
  family.uses = family.uses - state().order.known();
  family.uses += moment_->past;
  family.last_use = use_;
}

void Step::may_touch_anything() {
  judgement_->touches_anything = true;
  device_may_write(*this, all_addresses());
}

void Step::then(Action action) { judgement_->actions.push_back(std::move(action)); }

void Step::needs(std::shared_ptr<Evidence> evidence) {
  judgement_->evidence = std::move(evidence);
  count_open_checks(1);
}

void Step::finds(Kind kind, const Object& object, const Use& use, std::string what) {
  findings_.push_back({kind, object.subject, use, std::move(what)});
}

bool Step::may_wait() const { return !in_callback && state().order.ends_by_itself(); }

cl_int Step::submit(const Submit& enqueue) {
  const Enqueue& at = command_.at;
  const bool is_judged = !judgement_->families.empty() || !judgement_->actions.empty();
  cl_event event = nullptr;
  const cl_int code = enqueue(is_judged ? &event : at.event);
  const bool accepted = code == CL_SUCCESS;
  if (accepted && is_judged && at.event != nullptr) next.clRetainEvent(*at.event = event);
  const bool has_arrived = accepted && arrived_ && wait_patiently(at.queue, event);
  if (accepted && at.event != nullptr) count_made(*at.event, "event", use_->where);
  if (!accepted) note_failure(*use_, code);
  {
    const Lock lock(state().mutex);
    judgement_->event = accepted ? event : nullptr;
    judgement_->phase = accepted ? Phase::kRunning : Phase::kFailed;
    if (!is_judged)
      steps.open.erase(
          std::prev(std::find(steps.open.rbegin(), steps.open.rend(), judgement_).base()));
    if (accepted && at.event != nullptr) state().order.events[*at.event] = {moment_->past};
    for (const Finding& found : findings_) {
      if (accepted) report(found.kind, *found.subject, found.use, found.what);
    }
    if (has_arrived) arrived_();
    if (command_.blocks || !accepted)
      program_learns(command_.blocks ? moment_->past : Clock(moment_->ticket, 1));
  }
  if (command_.blocks || !accepted) settle();
  return code;
}

bool wait_patiently(cl_command_queue queue, cl_event event) {
  if (await(queue, event, kPatience)) return true;
  if (info<cl_int>(next.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE)
    return false;
  note_gap("slow-command",
           "a command took over 20 s, so the checks that wait for one were left out");
  const Lock lock(state().mutex);
  state().order.has_unseen_waits = true;
  return false;
}

void program_learns(const Clock& clock) {
  state().order.learn(clock);
  steps.has_news = true;
  end_loans();
}

void checker_learns(const Clock& clock) { steps.waited_for += clock; }

bool is_idle_but_for(const Clock& clock) {
  return std::ranges::all_of(steps.open, [&](const auto& step) {
    return clock.contains(step->ticket) && step->phase != Phase::kEnqueuing;
  });
}

void judge_leftovers() {
  for (const auto& step : steps.open) {
    if (step->phase == Phase::kRunning && !step->evidence) step->phase = Phase::kSucceeded;
  }
  // They are never destroyed, as that would call OpenCL.
  static auto& kept = *new Judgements;
  kept = judge_ended();
}

void abandon_steps() {
  static auto& kept = *new Judgements;
  kept.splice(kept.end(), steps.open);
  steps.to_watch.clear();
}

void settle() {
  if (in_callback) return;
  Judgements asked;
  Judgements judged;
  std::unique_lock lock(state().mutex);
  steps.has_news = false;
  steps.waited_for = steps.waited_for - state().order.known();
  for (const auto& step : steps.open) {
    if (step->phase != Phase::kRunning ||
        !(state().order.known().contains(step->ticket) || steps.waited_for.contains(step->ticket)))
      continue;
    step->phase = Phase::kBeingAsked;
    asked.push_back(step);
  }
  lock.unlock();
  const std::vector<Phase> phases = phases_of(asked);
  lock.lock();
  for (size_t i = 0; const auto& step : asked) step->phase = phases[i++];
  judged = judge_ended();
  if (judged.empty()) return;
  lock.unlock();
  // Releasing an event may let a driver destroy objects, and touch their memory.
  asked.clear();
  judged.clear();
  const Stack here = Stack::here();
  lock.lock();
  note_place_of_watches(here);
  watch_idle_memory();
}

}  // namespace zcopy::checker
