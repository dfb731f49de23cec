#include "check/pending.hpp"

#include "check/allowance.hpp"

namespace zcopy::checker {
namespace {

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
};

// Guarded by State::mutex.
auto& pending = *new std::list<std::shared_ptr<Pending>>;
auto& sources = *new std::map<uint64_t, Source>;
uint64_t next_source = 0;

void verify(const Source& source) {
  const Span hull = source.addresses.hull();
  if (!trapped_within(hull).empty()) return;
  const bool freed = !is_mapped(hull);
  if (!freed && hash_of(source.addresses) == source.hash) return;
  report(Kind::kWriteSourceChanged, *source.subject, source.use,
         std::string("the source of a non-blocking write was ") + (freed ? "freed" : "changed") +
             " before the program had seen the write end");
}

void reveal_written() {
  std::erase_if(state().written, [](const std::shared_ptr<Family>& family) {
    Mirror& mirror = *family->mirror;
    if (mirror.was_overrun() && !family->overran) {
      report(Kind::kOutOfBoundsWrite, *mirror.staleness.subject, mirror.staleness.cause,
             "this command, or one shortly before it, wrote just outside the object");
    }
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
  const Lock lock(state().mutex);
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

Action watch_source(const Spans& addresses, std::shared_ptr<const Subject> subject,
                    const Use& use) {
  const Allowance allowance(*subject, addresses.bytes());
  const uint64_t id = next_source++;
  if (allowance)
    sources.emplace(id, Source{addresses, hash_of(addresses), std::move(subject), use});
  return [id](bool succeeded) {
    const auto source = sources.extract(id);
    if (!source || !succeeded) return;
    const Allowance timed(*source.mapped().subject, 0);
    verify(source.mapped());
  };
}

void stop_watching_sources(const Spans& addresses) {
  std::erase_if(sources, [&](const auto& entry) {
    const bool affected = entry.second.addresses.overlaps(addresses);
    if (affected) verify(entry.second);
    return affected;
  });
}

}  // namespace zcopy::checker
