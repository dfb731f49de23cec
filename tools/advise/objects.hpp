// The life of each memory object: when it is made, used and gone.
#pragma once

#include <map>
#include <set>

#include "advise/accounts.hpp"
#include "watch/memory.hpp"

namespace zcopy::advise {

struct Queue;

// Memory of its own, or a wrap. Sub-buffers, and images of buffers, share their parent's.
struct Object {
  Account* account;
  Device* device;
  uint64_t bytes;
  Span wrapped{};
  bool is_host_allocated = false;
  bool is_shared_with_host = false;  // The host may use its bytes with no command.
  bool is_in_place = false;          // As far as zcopy has said.

  enum class Stage { kUncounted, kUnused, kUsed, kGone };
  Stage stage = Stage::kUncounted;
  std::array<uint64_t, kGauges> held{};
  uint64_t made_at = 0;
  uint64_t launches_before = 0;
  uint64_t used_in_step = 0;  // Of its account.
  // In its account's objects_in_use. It has none while it is abandoned.
  std::optional<std::list<Object*>::iterator> place{};
  Queue* queue = nullptr;  // The last that used it.

  std::set<size_t> uploaded_places{};
  // The first address of each of the host's copies, by its place in the object.
  std::map<size_t, size_t> copies{};

  // A runtime repacks a weight by filling an object from a file, and running one kernel from that
  // to another, its heir.
  uint64_t launches = 0;
  Account* filled_by = nullptr;
  uint64_t file_bytes = 0;
  std::weak_ptr<Object> heir{};
  std::map<Account*, uint64_t> inherited_bytes{};
};

// Null for memory that the layer did not see made, or that is imported.
const std::shared_ptr<Object>& object_of(const Memory& memory);

// Starts to count it.
void add_object(Object& object);
void use_object(Object& object);
// A discrete GPU then also holds it in the host's memory.
void map_object(Object& object);
// The driver has let its memory go.
void end_object(Object& object);
// For the first call that may use any object, now or later.
void use_all_objects();
// For the child of a fork.
void forget_objects();

}  // namespace zcopy::advise
