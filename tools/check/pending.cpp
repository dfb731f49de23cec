#include "check/pending.hpp"

#include <sys/mman.h>

#include <chrono>

#include "check/records.hpp"

namespace zcopy::check {
namespace {

constexpr size_t kAlwaysChecked = size_t{256} << 10;
constexpr double kFreeSeconds = 0.25;

struct Pending {
  cl_event event;
  std::vector<Action> actions;

  ~Pending() { next.clReleaseEvent(event); }
};

struct Source {
  Spans addresses;
  size_t hash;
  std::shared_ptr<const Subject> subject;
  Use use;
  Stack where;
};

// Guarded by State::mutex.
auto& pending = *new std::list<std::shared_ptr<Pending>>;
auto& sources = *new std::map<uint64_t, Source>;
uint64_t next_source = 0;
double seconds_spent = 0;

double seconds_running() {
  using Clock = std::chrono::steady_clock;
  static const Clock::time_point start = Clock::now();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

bool is_mapped(Span addresses) {
  const size_t begin = addresses.begin / page_size() * page_size();
  return msync(pointer_to(begin), addresses.end - begin, MS_ASYNC) == 0;
}

void verify(const Source& source) {
  const Span hull = source.addresses.hull();
  if (!trapped_within(hull).empty()) return;
  const bool freed = !is_mapped(hull);
  if (!freed && hash_of(source.addresses) == source.hash) return;
  report(Kind::kWriteSourceChanged, *source.subject, source.use,
         std::string("the source of a non-blocking write was ") + (freed ? "freed" : "changed") +
             " before the program had seen the write end",
         source.where);
}

void reveal_written() {
  std::erase_if(state().written, [](const std::shared_ptr<Family>& family) {
    Mirror& mirror = *family->mirror;
    if (!mirror.watched()) return true;
    Spans offsets = mirror.unexamined() - family->mapped() - state().incoming_to(mirror);
    for (const Spans& published : family->outgoing) offsets = offsets - published;
    const Allowance allowance(*mirror.staleness.subject, offsets.bytes());
    if (allowance) mirror.reveal(offsets);
    return static_cast<bool>(allowance);
  });
}

}  // namespace

void when_ended(cl_event event, std::vector<Action> actions) {
  std::shared_ptr<Pending> command(new Pending{event, std::move(actions)});
  const std::scoped_lock lock(state().mutex);
  pending.push_back(std::move(command));
}

void synchronise() {
  std::unique_lock lock(state().mutex);
  // Holding these keeps the events from being released under the mutex.
  const std::vector<std::shared_ptr<Pending>> commands(pending.begin(), pending.end());
  lock.unlock();
  // Newest first: if a command is seen to have ended, so are those that it waited for.
  std::vector<cl_int> statuses(commands.size(), CL_QUEUED);
  for (size_t i = commands.size(); i-- > 0;) {
    next.clGetEventInfo(commands[i]->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(cl_int),
                        &statuses[i], nullptr);
  }
  lock.lock();
  for (size_t i = 0; i < commands.size(); ++i) {
    if (statuses[i] > CL_COMPLETE) continue;
    for (const Action& action : std::exchange(commands[i]->actions, {}))
      action(statuses[i] == CL_COMPLETE);
  }
  std::list<std::shared_ptr<Pending>> ended;
  for (auto command = pending.begin(); command != pending.end();) {
    const auto current = command++;
    if ((*current)->actions.empty()) ended.splice(ended.end(), pending, current);
  }
  reveal_written();
  lock.unlock();
}

Allowance::Allowance(const Subject& subject, size_t bytes) : start_(seconds_running()) {
  static const bool thorough = std::getenv(kThoroughVariable) != nullptr;
  granted_ = thorough || bytes <= kAlwaysChecked || seconds_spent < kFreeSeconds + start_ / 3;
  if (!granted_) {
    report(Kind::kCheckSkipped, subject, {},
           "some uses were not checked, to keep the program's pace", {});
  }
}

Allowance::~Allowance() { seconds_spent += seconds_running() - start_; }

Action watch_source(const Spans& addresses, std::shared_ptr<const Subject> subject,
                    const Use& use) {
  const Allowance allowance(*subject, addresses.bytes());
  const uint64_t id = next_source++;
  if (allowance)
    sources.emplace(id,
                    Source{addresses, hash_of(addresses), std::move(subject), use, Stack::here()});
  return [id](bool succeeded) {
    const auto source = sources.extract(id);
    const double start = seconds_running();
    if (source && succeeded) verify(source.mapped());
    seconds_spent += seconds_running() - start;
  };
}

void stop_watching_sources(const Spans& addresses) {
  std::erase_if(sources, [&](const auto& entry) {
    const bool affected = entry.second.addresses.overlaps(addresses);
    if (affected) verify(entry.second);
    return affected;
  });
}

}  // namespace zcopy::check
