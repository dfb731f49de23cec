#include "check/journal.hpp"

#include <pthread.h>
#include <unistd.h>

#include <map>
#include <set>
#include <tuple>

#include "check/records.hpp"
#include "common/text.hpp"
#include "watch/watch.hpp"

namespace zcopy::checker {
namespace {

using SubjectKey = std::tuple<Stack, size_t, uint64_t>;
using Key = std::tuple<Kind, SubjectKey, Stack, std::string, std::string, std::string>;

struct Entry {
  Json record;
  uint64_t unwritten = 0;
};

struct Traffic {
  const char* type = nullptr;
  std::array<uint64_t, kFlows.size()> bytes{};
};

struct Journal {
  Mutex mutex;
  std::map<Key, Entry> entries;
  std::map<SubjectKey, Traffic> traffic;
  std::set<const char*> skips;
  std::array<uint64_t, kSeen.size()> seen{};
  std::array<uint64_t, kSeen.size()> seen_unwritten{};
  Report own;  // With no log to write to, the layer reports by itself.
};

Journal& journal() {
  static auto* const instance = new Journal;
  return *instance;
}

SubjectKey key_of(const Subject& subject) {
  return {subject.created, subject.bytes, subject.flags};
}

std::string flag_names(uint64_t flags) {
  std::string names =
      (flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) == 0 ? "CL_MEM_READ_WRITE" : "";
#define ZCOPY_FLAG(flag) std::pair<uint64_t, const char*>(flag, #flag)
  for (const auto& [bit, name] :
       {ZCOPY_FLAG(CL_MEM_READ_ONLY), ZCOPY_FLAG(CL_MEM_WRITE_ONLY),
        ZCOPY_FLAG(CL_MEM_USE_HOST_PTR), ZCOPY_FLAG(CL_MEM_ALLOC_HOST_PTR),
        ZCOPY_FLAG(CL_MEM_COPY_HOST_PTR), ZCOPY_FLAG(CL_MEM_SVM_FINE_GRAIN_BUFFER)}) {
    if ((flags & bit) != 0) names.append(names.empty() ? "" : " | ").append(name);
  }
#undef ZCOPY_FLAG
  return names;
}

Json describe(const char* type, const SubjectKey& key) {
  const auto& [created, bytes, flags] = key;
  return {{"type", type},
          {"bytes", bytes},
          {"flags", flag_names(flags)},
          {"created", created.describe()}};
}

Json record_of(Kind kind, const Subject& subject, const Use& use, const std::string& what,
               const Use& other) {
  const KindText& text = kKinds.at(static_cast<size_t>(kind));
  Json record{{"record", kind < Kind::kNeverFetched ? "finding" : "note"},
              {"kind", text.id},
              {"what", what},
              {"object", describe(subject.type, key_of(subject))},
              {"command", use.command},
              {"kernel", use.kernel},
              {"argument", use.argument},
              {"where", use.where.describe()},
              {"fix", text.fix}};
  for (const Frame& frame : use.where.frames()) {
    if (!frame.file.empty())
      record.emplace("location", Json{{"file", frame.file}, {"line", frame.line}});
  }
  if (!other.command.empty()) {
    record["other"] = {
        {"command", other.command}, {"kernel", other.kernel}, {"where", other.where.describe()}};
  }
  return record;
}

// Returns false if there is no log.
bool append(const Json& record) {
  if (append_to_log(record)) return true;
  journal().own.add(record);
  return false;
}

void flush_seen() {
  Json record{{"record", "seen"}};
  for (size_t i = 0; i < kSeen.size(); ++i)
    record[kSeen[i]] = std::exchange(journal().seen_unwritten[i], 0);
  append(record);
}

void flush(Entry& entry) {
  entry.record["count"] = std::exchange(entry.unwritten, 0);
  const bool first = !entry.record.contains("seen");
  if (!append(entry.record) && first && entry.record["record"] == "finding") {
    write_all(STDERR_FILENO, Report::entry_text(entry.record));
  }
  entry.record["seen"] = true;
}

}  // namespace

bool Subject::ignores(Kind kind) const {
  return (ignored >> static_cast<unsigned>(kind) & 1U) != 0 || (parent && parent->ignores(kind));
}

void open_journal() {
  append({{"record", "loaded"}});
  pthread_atfork([] { journal().mutex.lock(); }, [] { journal().mutex.unlock(); },
                 [] {
                   journal().entries.clear();
                   journal().traffic.clear();
                   journal().seen = journal().seen_unwritten = {};
                   journal().own = {};
                   journal().mutex.unlock();
                 });
}

void report(Kind kind, const Subject& subject, const Use& use, const std::string& what,
            const Use& other) {
  if (subject.ignores(kind)) return;
  const Lock lock(journal().mutex);
  const auto [place, is_new] = journal().entries.try_emplace(
      {kind, key_of(subject), use.where, use.command, use.kernel, use.argument});
  Entry& entry = place->second;
  ++entry.unwritten;
  if (!is_new) return;
  entry.record = record_of(kind, subject, use, what, other);
  // At once, since the program may be about to crash.
  flush(entry);
}

void note_skip(const Subject& subject, const Use& use, const char* reason) {
  if (subject.ignores(Kind::kCheckSkipped)) return;
  const Lock lock(journal().mutex);
  if (!journal().skips.insert(reason).second) return;
  Json record = record_of(Kind::kCheckSkipped, subject, use, reason, {});
  record["count"] = 1;
  append(record);
}

void count(const Subject& subject, Flow flow, size_t bytes) {
  if (subject.ignored == ~0U) return;
  const Lock lock(journal().mutex);
  Traffic& traffic = journal().traffic[key_of(subject)];
  traffic.type = subject.type;
  traffic.bytes.at(static_cast<size_t>(flow)) += bytes;
}

void count(Seen what) {
  const Lock lock(journal().mutex);
  const auto index = static_cast<size_t>(what);
  ++journal().seen_unwritten.at(index);
  // Now and then, since the program may end without running destructors.
  if (is_sampled(journal().seen.at(index)++)) flush_seen();
}

Suspicion::Suspicion(Kind kind, const Subject& subject, const Use& use, const std::string& what) {
  static std::atomic<uint64_t> serial{0};
  id_ = tools::text(getpid(), '.', serial++);
  const Lock lock(journal().mutex);
  Json finding = record_of(kind, subject, use, what, {});
  finding["count"] = 1;
  append_to_log({{"record", "suspicion"}, {"id", id_}, {"finding", finding}});
}

Suspicion::~Suspicion() { append_to_log({{"record", "acquittal"}, {"id", id_}}); }

void close_journal() {
  const Lock lock(journal().mutex);
  flush_seen();
  for (auto& [key, entry] : journal().entries) {
    if (entry.unwritten > 0) flush(entry);
  }
  for (const auto& [key, traffic] : journal().traffic) {
    Json record{{"record", "traffic"}, {"object", describe(traffic.type, key)}};
    for (size_t i = 0; i < kFlows.size(); ++i) record[kFlows[i]] = traffic.bytes[i];
    append(record);
  }
  if (journal().own.loaded()) write_all(STDERR_FILENO, journal().own.text(/*findings_shown=*/true));
}

}  // namespace zcopy::checker
