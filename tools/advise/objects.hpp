// The life of each memory object: when it is made, used and gone.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "advise/accounts.hpp"
#include "watch/memory.hpp"

namespace zcopy::advise {

struct Queue;

// Memory of its own, or a wrap. Sub-buffers, and images of buffers, share their parent's.
struct Object {
  Account* account;
  Device* device;
  cl_context context;
  cl_mem mem;  // Null for SVM and USM.
  uint64_t bytes;
  uint64_t footprint;  // What it takes of the device's memory.
  Span wrapped{};
  bool is_host_allocated = false;
  bool is_shared_with_host = false;  // The host may use its bytes with no command.
  bool is_in_place = false;          // As far as zcopy has said.

  enum class Stage { kUncounted, kUnused, kUsed, kGone };
  Stage stage = Stage::kUncounted;
  uint64_t number = 0;
  bool is_needed = false;  // Some command did more than fill it.
  size_t handles = 1;      // The program's: its own, and one for each child.
  std::array<uint64_t, kGauges> held{};
  uint64_t launches_before = 0;
  uint64_t used_in_step = 0;  // Of its account.
  // In its account's objects_in_use. It has none while it is abandoned, or once it is released.
  std::optional<std::list<Object*>::iterator> place{};
  Queue* queue = nullptr;  // The last that used it.

  // The first address of each of the host's copies, by its place in the object.
  std::map<size_t, size_t> copies{};

  // These three are repacking.hpp's.
  struct Staging {
    Account* filled_by;
    uint64_t filled_at;
    uint64_t bytes = 0;
    uint64_t launched_at = 0;
    std::weak_ptr<Object> heir{};
  };
  std::optional<Staging> staging{};
  bool is_fetched = false;
  std::map<Account*, uint64_t> inherited_bytes{};
};

// Null for memory that the layer did not see made, or that is imported.
const std::shared_ptr<Object>& object_of(const Memory& memory);

// Starts to count it.
void add_object(Object& object);
enum class Use { kFills, kNeeds };
void use_object(Object& object, Use use);
// A discrete GPU then also holds it in the host's memory.
void map_object(Object& object);
// The program has released its last handle.
void release_object(Object& object);
// The driver has let its memory go.
void end_object(Object& object);
// For the first call that may use any object, now or later.
void use_all_objects();
// For the child of a fork.
void forget_objects();

}  // namespace zcopy::advise
