#include "check/report/journal.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <set>
#include <tuple>

#include "check/report/report.hpp"
#include "common/text.hpp"
#include "watch/watch.hpp"

namespace zcopy::checker {
namespace {

using SubjectKey = std::tuple<Stack, size_t, uint64_t>;
// After the stack come the command, the kernel, the argument, and the kernel's file and line.
using Key = std::tuple<Kind, SubjectKey, Stack, std::string, std::string, std::string, std::string,
                       unsigned>;

struct Entry {
  Json record;
  uint64_t unwritten = 0;
};

struct Traffic {
  const char* type = nullptr;
  std::array<uint64_t, kFlows.size()> bytes{};
};

auto& journal_mutex = *new Mutex;

struct Journal {
  std::map<Key, Entry> entries;
  std::map<SubjectKey, Traffic> traffic;
  std::array<uint64_t, kSeen.size()> seen_unwritten{};
  std::set<std::pair<std::string, std::string>> gaps;
  int open_checks = 0;
  bool has_objects = false;
  // Unlike its number, this differs after an exec.
  std::string process =
      tools::text(getpid(), '.', std::chrono::steady_clock::now().time_since_epoch().count());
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
          {"flags", flags != kNoFlags && bytes > 0 ? flag_names(flags) : ""},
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
              {"tensor", use.tensor},
              {"where", use.where.describe()},
              {"fix", text.fix}};
  if (const auto& access = use.access) {
    record["source"] = {{"file", access->file}, {"line", access->line}, {"code", access->code}};
    record["access"] = {{"work_item", access->work_item}, {"offset", access->offset}};
    if (access->file.starts_with('/'))
      record["location"] = {{"file", access->file}, {"line", access->line}};
  }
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
  // The command cannot be told that it has missed some, so the layer reports them by itself.
  if (!journal().own.loaded() && record.at("record") != "loaded")
    journal().own.add({{"record", "loaded"}});
  journal().own.add(record);
  return false;
}

Json gap_record(const std::string& name, const std::string& reason, uint64_t launches) {
  return {{"record", "gap"}, {"name", name}, {"reason", reason}, {"launches", launches}};
}

// Returns the name under which it can be withdrawn.
std::string suspect(const Json& record) {
  static std::atomic<uint64_t> serial{0};
  std::string id = tools::text(getpid(), '.', serial++);
  append_to_log({{"record", "suspicion"}, {"id", id}, {"finding", record}});
  return id;
}

void flush_seen() {
  Json record{
      {"record", "seen"}, {"process", journal().process}, {"is_busy", journal().open_checks > 0}};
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

bool is_skipped(Kind kind) {
  static const unsigned long skipped = [] {
    const char* bits = std::getenv(kSkippedKindsVariable);
    return bits != nullptr ? std::strtoul(bits, nullptr, 10) : 0;
  }();
  return (skipped & bit_of(kind)) != 0;
}

bool Subject::is_exempt_from(Kind kind) const {
  return (ignored & bit_of(kind)) != 0 || (parent && parent->is_exempt_from(kind));
}

void open_journal() {
  append({{"record", "loaded"}});
  pthread_atfork([] { journal_mutex.lock(); }, [] { journal_mutex.unlock(); },
                 [] {
                   journal() = {};
                   journal_mutex.unlock();
                 });
}

void report(Kind kind, const Subject& subject, const Use& use, const std::string& what,
            const Use& other, uint64_t times) {
  if (subject.ignores(kind)) return;
  const Lock lock(journal_mutex);
  const auto [place, is_new] = journal().entries.try_emplace(
      {kind, key_of(subject), use.where, use.command, use.kernel, use.argument,
       use.access ? use.access->file : "", use.access ? use.access->line : 0});
  Entry& entry = place->second;
  entry.unwritten += times;
  if (!is_new) return;
  entry.record = record_of(kind, subject, use, what, other);
  // At once, since the program may be about to crash.
  flush(entry);
}

void note_gap(const std::string& name, const std::string& reason, uint64_t launches) {
  const Lock lock(journal_mutex);
  const bool is_new = journal().gaps.emplace(name, reason).second;
  if (is_new || launches > 0) append(gap_record(name, reason, launches));
  if (launches > 0) flush_seen();
}

void count_open_checks(int change) {
  const Lock lock(journal_mutex);
  const bool was_busy = journal().open_checks > 0;
  journal().open_checks += change;
  if (was_busy != (journal().open_checks > 0)) flush_seen();
}

void count(const Subject& subject, Flow flow, size_t bytes) {
  if (subject.ignored == ~0U) return;
  const Lock lock(journal_mutex);
  Traffic& traffic = journal().traffic[key_of(subject)];
  traffic.type = subject.type;
  traffic.bytes.at(static_cast<size_t>(flow)) += bytes;
}

void count(Seen what) {
  const Lock lock(journal_mutex);
  const auto index = static_cast<size_t>(what);
  ++journal().seen_unwritten.at(index);
  // The program may end without running destructors, and only the end of a check would tell.
  if (what == Seen::kLeftOutLaunch ||
      (what == Seen::kObject && !std::exchange(journal().has_objects, true)))
    flush_seen();
}

Suspicion::Suspicion(Kind kind, const Subject& subject, const Use& use, const std::string& what) {
  if (subject.ignores(kind)) return;
  const Lock lock(journal_mutex);
  Json finding = record_of(kind, subject, use, what, {});
  finding["count"] = 1;
  id_ = suspect(finding);
}

Suspicion::Suspicion(const std::string& name, const std::string& reason)
    : id_(suspect(gap_record(name, reason, 0))) {}

Suspicion::~Suspicion() { append_to_log({{"record", "acquittal"}, {"id", id_}}); }

void close_journal() {
  const Lock lock(journal_mutex);
  flush_seen();
  for (auto& [key, entry] : journal().entries) {
    if (entry.unwritten > 0) flush(entry);
  }
  for (const auto& [key, traffic] : journal().traffic) {
    Json record{{"record", "traffic"}, {"object", describe(traffic.type, key)}};
    for (size_t i = 0; i < kFlows.size(); ++i) record[kFlows[i]] = traffic.bytes[i];
    append(record);
  }
  journal().own.close();
  if (journal().own.loaded()) write_all(STDERR_FILENO, journal().own.text(/*findings_shown=*/true));
}

}  // namespace zcopy::checker
