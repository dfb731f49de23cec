// Private copies of shared mappings for forked children.
//
// The parent makes the copies just before the fork. A child that copied for itself would race with
// the parent's next writes.
#include <pthread.h>

#include <cstring>
#include <map>

#include "base/mutex.hpp"
#include "system/linux/mapping.hpp"

namespace zcopy::core {
namespace fork_copies {
namespace {

struct Mapping {
  size_t bytes;
  void* copy = MAP_FAILED;  // It exists only during a fork.
};

struct Table {
  Mutex<Rank::kHandOff> mutex;  // Held from before a fork until after it.
  std::map<std::byte*, Mapping> mappings;
};

void before_fork() {
  auto& table = immortal<Table>();
  table.mutex.lock();
  for (auto& [pages, mapping] : table.mappings) {
    mapping.copy = mmap(nullptr, mapping.bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (mapping.copy != MAP_FAILED) std::memcpy(mapping.copy, pages, mapping.bytes);
  }
}

void in_parent() {
  auto& table = immortal<Table>();
  for (const auto& [pages, mapping] : table.mappings) {
    if (mapping.copy != MAP_FAILED) munmap(mapping.copy, mapping.bytes);
  }
  table.mutex.unlock();
}

void in_child() {
  auto& table = immortal<Table>();
  for (const auto& [pages, mapping] : table.mappings) {
    void* moved = MAP_FAILED;
    if (mapping.copy != MAP_FAILED) {
      moved =
          mremap(mapping.copy, mapping.bytes, mapping.bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages);
    }
    // A fork cannot be refused from here. With no memory for a copy, the child loses the pages
    // rather than changing its parent's.
    if (moved == MAP_FAILED) mprotect(pages, mapping.bytes, PROT_NONE);
  }
  table.mappings.clear();
  table.mutex.unlock();
}

}  // namespace
}  // namespace fork_copies

std::shared_ptr<void> copy_into_forked_children(std::byte* pages, size_t bytes) {
  using namespace fork_copies;
  auto& table = immortal<Table>();
  static const int refusal = pthread_atfork(before_fork, in_parent, in_child);
  if (refusal != 0) throw std::bad_alloc();
  {
    const std::scoped_lock lock(table.mutex);
    table.mappings.emplace(pages, Mapping{bytes});
  }
  const auto stop = [&table, bytes](std::byte* first) {
    const std::scoped_lock lock(table.mutex);
    const bool is_childs_copy = table.mappings.erase(first) == 0;
    if (is_childs_copy) munmap(first, bytes);
  };
  return {pages, stop};
}

}  // namespace zcopy::core
