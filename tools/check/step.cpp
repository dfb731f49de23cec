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

  uint64_t serial = 0;  // In the order of enqueuing.
  size_t ticket = 0;
  bool is_launch = false;
  bool was_refused = false;
  Phase phase = Phase::kEnqueuing;
  cl_event event = nullptr;
  std::vector<std::shared_ptr<Family>> families;
  bool touches_anything = false;
  std::vector<Action> actions;
  std::shared_ptr<Evidence> evidence;
};

namespace {

using Phase = Judgement::Phase;
using Judgements = std::vector<std::shared_ptr<Judgement>>;

// Guarded by State::mutex.
struct Steps {
  uint64_t count = 0;
  std::map<size_t, std::shared_ptr<Judgement>> open;  // By ticket.
  size_t touching_anything = 0;                       // Of those.
  Clock waited_for;
  std::set<std::shared_ptr<Family>> to_watch;
  bool has_news = false;  // Something was learnt where it could not be settled.
};
auto& steps = *new Steps;

Judgements open_steps_in(const Clock& clock) {
  Judgements found;
  for (const Span tickets : clock) {
    for (auto step = steps.open.lower_bound(tickets.begin);
         step != steps.open.end() && step->first < tickets.end; ++step)
      found.push_back(step->second);
  }
  return found;
}

Role role_of(Command::Type type) {
  if (type == Command::Type::kMarker) return Role::kMarker;
  return type == Command::Type::kBarrier ? Role::kBarrier : Role::kWork;
}

void conclude(Judgement& step) {
  for (const Action& action : std::exchange(step.actions, {}))
    action(step.phase == Phase::kSucceeded);
  for (const auto& family : step.families) {
    family->open_steps.pop_front();
    if (family->wrap) steps.to_watch.insert(family);
  }
  steps.touching_anything -= step.touches_anything ? 1 : 0;
  if (step.evidence) count_open_checks(-1);
}

// Judges those of the steps that no earlier one holds up, and those that they held up. Returns
// them.
Judgements judge(const Judgements& ended) {
  std::map<uint64_t, size_t> waiting;  // Tickets, by serial.
  for (const auto& step : ended) waiting[step->serial] = step->ticket;
  Judgements judged;
  while (!waiting.empty()) {
    const auto found = steps.open.find(waiting.extract(waiting.begin()).mapped());
    if (found == steps.open.end()) continue;
    Judgement& step = *found->second;
    const auto is_next = [&](const auto& family) {
      return family->open_steps.front() == step.ticket;
    };
    if (step.phase < Phase::kSucceeded || !std::ranges::all_of(step.families, is_next)) continue;
    conclude(step);
    judged.push_back(steps.open.extract(found).mapped());
    for (const auto& family : step.families) {
      if (family->open_steps.empty()) continue;
      waiting[steps.open.at(family->open_steps.front())->serial] = family->open_steps.front();
    }
  }
  return judged;
}

// A device that works in place touches the same pages as the host, so only idle ones are watched.
void watch_idle_memory() {
  for (const auto& family : std::exchange(steps.to_watch, {})) {
    if (family->open_steps.empty()) watch_wrap(family, steps.touching_anything == 0);
  }
  if (steps.open.empty()) watch_unmapped_svm();
  start_watches();
}

// Asks the driver, since the program may only have had the chance to know.
std::vector<Phase> phases_of(const Judgements& asked) {
  std::vector<Phase> phases;
  for (const auto& step : asked) {
    const cl_int status = step->was_refused ? CL_INVALID_OPERATION : status_of(step->event);
    phases.push_back(status > CL_COMPLETE    ? Phase::kRunning
                     : status == CL_COMPLETE ? Phase::kSucceeded
                                             : Phase::kFailed);
    if (status == CL_COMPLETE && step->evidence) step->evidence->request();
  }
  bool is_held_up = false;
  for (size_t i = 0; i < asked.size(); ++i) {
    if (phases[i] != Phase::kSucceeded || !asked[i]->evidence) continue;
    is_held_up = is_held_up || !asked[i]->evidence->receive();
    if (is_held_up) phases[i] = Phase::kRunning;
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
  judgement_->serial = steps.count++;
  judgement_->is_launch = command.type == Command::Type::kLaunch;
  steps.open[moment_->ticket] = judgement_;
  end_watches_of_drivers_memory();
}

void Step::uses(const Object& object) {
  Family& family = *object.family;
  if (std::ranges::count(judgement_->families, object.family) > 0) return;
  judgement_->families.push_back(object.family);
  family.open_steps.push_back(moment_->ticket);
  family.uses = family.uses - state().order.known();
  family.uses += moment_->past;
  family.last_use = use_;
}

void Step::may_touch_anything() {
  if (std::exchange(judgement_->touches_anything, true)) return;
  ++steps.touching_anything;
  forget_all_fingerprints();
  device_may_write(*this, all_addresses());
}

void Step::then(Action action) { judgement_->actions.push_back(std::move(action)); }

void Step::needs(std::shared_ptr<Evidence> evidence) {
  judgement_->evidence = std::move(evidence);
  count_open_checks(1);
}

bool Step::may_wait() const { return may_wait_for(moment_->past); }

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
    judgement_->phase = Phase::kRunning;
    judgement_->was_refused = !accepted;
    if (!is_judged) steps.open.erase(moment_->ticket);
    if (accepted && at.event != nullptr) state().order.events[*at.event] = {moment_->past};
    if (has_arrived) arrived_();
    if (command_.blocks && has_waited(code)) program_learns(moment_->past);
    if (!accepted) program_learns({moment_->ticket, 1});
  }
  if (command_.blocks || !accepted) settle();
  return code;
}

bool has_waited(cl_int code) {
  return code == CL_SUCCESS || code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

// A kernel that reaches the host's memory may be waiting for the host.
bool may_wait_for(const Clock& clock) {
  return !in_callback && steps.touching_anything == 0 && state().order.ends_by_itself(clock);
}

bool wait_unless_held_up(cl_command_queue queue, cl_event event) {
  constexpr double kSecondsForCallback = 0.25;
  for (bool was_in_callback = false; !await(queue, event, kSecondsForCallback);) {
    if (status_of(event) <= CL_COMPLETE) break;
    // A callback keeps one of the driver's threads, and may be waiting for this very thread.
    if (std::exchange(was_in_callback, running_callbacks > 0) && running_callbacks > 0)
      return false;
  }
  return true;
}

bool wait_patiently(cl_command_queue queue, cl_event event) {
  if (wait_unless_held_up(queue, event)) return status_of(event) == CL_COMPLETE;
  note_gap("blocked-callback",
           "a callback held a command up, so the checks that wait for it were left out");
  return false;
}

void program_learns(const Clock& clock) {
  state().order.learn(clock);
  steps.has_news = true;
  end_loans();
}

void checker_learns(const Clock& clock) { steps.waited_for += clock; }

bool only_others_launches_are_left(const Clock& ended, const Family* family) {
  return std::ranges::all_of(
      open_steps_in(state().order.everything() - ended), [&](const auto& step) {
        return step->is_launch && !step->touches_anything &&
               std::ranges::count(step->families, family, &std::shared_ptr<Family>::get) == 0;
      });
}

bool is_anything_in_use() { return steps.touching_anything > 0; }

void judge_leftovers() {
  // They are never destroyed, as that would call OpenCL.
  static const auto& all = *new Judgements(open_steps_in(all_addresses()));
  for (const auto& step : all) {
    if (step->phase == Phase::kRunning && !step->evidence)
      step->phase = step->was_refused ? Phase::kFailed : Phase::kSucceeded;
  }
  judge(all);
}

void abandon_steps() {
  static auto& kept = *new Judgements;
  for (const auto& step : open_steps_in(all_addresses())) {
    for (const auto& family : step->families) family->open_steps.clear();
    kept.push_back(step);
  }
  steps = {};
}

void settle() {
  if (in_callback) return;
  Judgements asked;
  Judgements judged;
  std::unique_lock lock(state().mutex);
  steps.has_news = false;
  steps.waited_for = steps.waited_for - state().order.known();
  Clock ended = state().order.known();
  ended += steps.waited_for;
  for (const auto& step : open_steps_in(ended)) {
    if (step->phase != Phase::kRunning) continue;
    step->phase = Phase::kBeingAsked;
    asked.push_back(step);
  }
  if (asked.empty()) return;
  lock.unlock();
  const std::vector<Phase> phases = phases_of(asked);
  lock.lock();
  for (size_t i = 0; const auto& step : asked) step->phase = phases[i++];
  judged = judge(asked);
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
