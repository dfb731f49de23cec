// What the checker has found in this process. All of it is thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "check/report/kinds.hpp"
#include "watch/stack.hpp"

namespace zcopy::checker {

using namespace watch;

enum class Flow { kMapDown, kUnmapUp, kRead, kWrite, kCopyIn, kCopyOut };
enum class Seen { kLaunch, kCheckedLaunch, kLeftOutLaunch, kObject };

// Whether the user's options leave the kind out.
bool is_skipped(Kind kind);

// For a kernel's own memory.
inline constexpr uint64_t kNoFlags = UINT64_MAX;

// An object, as a report names it. Only memory has bytes.
struct Subject {
  const char* type;
  size_t bytes = 0;
  uint64_t flags = 0;
  Stack created{};
  std::shared_ptr<const Subject> parent{};
  std::atomic<unsigned> ignored{0};

  // The program has asked for that.
  bool is_exempt_from(Kind kind) const;
  bool ignores(Kind kind) const { return is_skipped(kind) || is_exempt_from(kind); }
};

// An access by a kernel.
struct KernelAccess {
  std::string file;
  unsigned line;
  std::string code;
  std::array<size_t, 3> work_item;
  int64_t offset;  // From the argument's pointer, or the variable's start.
};

// The command that met the object, and for a kernel the argument.
struct Use {
  std::string command{};
  Stack where{};
  std::string kernel{};
  std::string argument{};
  std::string tensor{};
  std::optional<KernelAccess> access{};

  Use at(const Stack& elsewhere) const { return {command, elsewhere, kernel, argument, tensor}; }
};

// Records that the layer is loaded.
void open_journal();

// `other` is the second command of a pair, or the one that a host's access conflicts with.
void report(Kind kind, const Subject& subject, const Use& use, const std::string& what,
            const Use& other = {}, uint64_t times = 1);
void count(const Subject& subject, Flow flow, size_t bytes);
void count(Seen what);

// Something that was not checked. A user accepts it by its name.
void note_gap(const std::string& name, const std::string& reason, uint64_t launches = 0);
// Checks that have begun and not ended. The command is told whether there are any, so it knows of
// them however the process ends.
void count_open_checks(int change);

// A finding, or a gap, that stands only if the program crashes while this lives.
class Suspicion {
 public:
  Suspicion(Kind kind, const Subject& subject, const Use& use, const std::string& what);
  Suspicion(const std::string& name, const std::string& reason);
  Suspicion(const Suspicion&) = delete;
  Suspicion& operator=(const Suspicion&) = delete;
  ~Suspicion();

 private:
  std::string id_;
};

// Writes the counts and the summary.
void close_journal();

}  // namespace zcopy::checker
