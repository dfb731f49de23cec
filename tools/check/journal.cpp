#include "check/journal.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <tuple>

#include "check/records.hpp"
#include "common/layer_entry.hpp"

namespace zcopy::check {
namespace {

struct KindText {
  const char* id;
  const char* fix;
};

constexpr std::array<KindText, 16> kKinds{{
    {"use-while-mapped", "Unmap the object before the command, and map it again afterwards."},
    {"write-outside-map",
     "Map, write, then unmap; or publish the bytes with clEnqueueWriteBuffer on that same "
     "pointer."},
    {"write-through-read-map", "Map with CL_MAP_WRITE if the host writes."},
    {"stale-read",
     "After the kernel, map the object with CL_MAP_READ or call clEnqueueReadBuffer, and read once "
     "that has ended."},
    {"unmap-without-map", "Unmap once for each map, with the pointer that the map returned."},
    {"overlapping-write-maps",
     "Unmap the first region before mapping the second, or map once for both."},
    {"overlapping-buffers",
     "Release the first object before making the second, or use sub-buffers of one buffer."},
    {"misaligned-pointer",
     "Allocate the memory aligned for the argument's type, with aligned_alloc or "
     "zcopy_host_allocate."},
    {"write-source-changed",
     "Wait for the write's event before changing or freeing its source, or make the write "
     "blocking."},
    {"never-fetched", "If the host needs these results, map or read the object before using them."},
    {"shared-host-bytes", "Use neither in a command until the other is released."},
    {"still-mapped", "Unmap once for each map."},
    {"leaked", "Call clReleaseMemObject."},
    {"needless-download",
     "Map with CL_MAP_WRITE_INVALIDATE_REGION if the host rewrites the region."},
    {"needless-upload", "Map with CL_MAP_READ if the host only reads."},
    {"check-skipped", "Run with --thorough to check every use."},
}};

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
  std::mutex mutex;
  const char* log = std::getenv(kLogVariable);
  std::string log_path = log != nullptr ? log : "";
  std::map<Key, Entry> entries;
  std::map<SubjectKey, Traffic> traffic;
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
        ZCOPY_FLAG(CL_MEM_COPY_HOST_PTR)}) {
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

void write_all(int fd, std::string_view text) {
  for (ssize_t written = 0; !text.empty() && (written = write(fd, text.data(), text.size())) > 0;) {
    text.remove_prefix(static_cast<size_t>(written));
  }
}

// The file is opened for each record, since programs close descriptors that they do not know.
// Returns false if there is no log.
bool append(const Json& record) {
  const int fd = open(journal().log_path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (fd < 0) {
    journal().own.add(record);
    return false;
  }
  write_all(fd, tools::json_text(record, -1) + '\n');
  close(fd);
  return true;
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
                   journal().own = {};
                   journal().mutex.unlock();
                 });
}

void report(Kind kind, const Subject& subject, const Use& use, const std::string& what,
            const Stack& where) {
  if (subject.ignores(kind)) return;
  const std::scoped_lock lock(journal().mutex);
  const auto [place, is_new] = journal().entries.try_emplace(
      {kind, key_of(subject), where, use.command, use.kernel, use.argument});
  Entry& entry = place->second;
  ++entry.unwritten;
  if (!is_new) return;

  const KindText& text = kKinds.at(static_cast<size_t>(kind));
  entry.record = {{"record", kind < Kind::kNeverFetched ? "finding" : "note"},
                  {"kind", text.id},
                  {"what", what},
                  {"object", describe(subject.type, key_of(subject))},
                  {"command", use.command},
                  {"kernel", use.kernel},
                  {"argument", use.argument},
                  {"where", where.describe()},
                  {"fix", text.fix}};
  // At once, since the program may be about to crash.
  flush(entry);
}

void count(const Subject& subject, Flow flow, size_t bytes) {
  if (subject.ignored == ~0U) return;
  const std::scoped_lock lock(journal().mutex);
  Traffic& traffic = journal().traffic[key_of(subject)];
  traffic.type = subject.type;
  traffic.bytes.at(static_cast<size_t>(flow)) += bytes;
}

void close_journal() {
  const std::scoped_lock lock(journal().mutex);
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

}  // namespace zcopy::check
