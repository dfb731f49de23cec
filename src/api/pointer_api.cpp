// The entry points of zcopy/pointer.h, and the table behind them.
#include "api/boundary.hpp"

using namespace zcopy::core;

namespace {

struct PointerAllocation {
  size_t bytes;
  const zcopy_workspace* workspace;
  std::shared_ptr<void> reservation;  // For a buffer with no host address of its own.
  zcopy_buffer handle;
};

// One table for the process, so that an error can tell a wrong workspace from a foreign pointer.
// Runtimes look up on every launch, so the sorted addresses lie together, where they stay in cache.
struct PointerTable {
  using Entry = std::pair<size_t, std::unique_ptr<PointerAllocation>>;
  Mutex<Rank::kTable> mutex;
  std::vector<Entry> entries;

  auto after(const void* pointer) {
    return std::ranges::upper_bound(entries, address_of(pointer), {}, &Entry::first);
  }

  auto containing(const zcopy_workspace* workspace, const void* pointer) {
    auto found = after(pointer);
    if (found != entries.begin()) --found;
    // For a pointer below the first allocation, the difference wraps round to a large one.
    if (found == entries.end() || address_of(pointer) - found->first >= found->second->bytes) {
      fail(ZCOPY_ERROR_WRONG_OWNER, pointer,
           " is not inside a live allocation; pass a pointer from zcopy_pointer_allocate, and free "
           "it only once");
    }
    if (found->second->workspace != non_null(workspace, "the workspace")) {
      fail(ZCOPY_ERROR_WRONG_OWNER, pointer,
           " was allocated in another workspace; pass that workspace");
    }
    return found;
  }
};

PointerTable& table() { return immortal<PointerTable>(); }

}  // namespace

void zcopy::core::refuse_borrowed(const zcopy_buffer* buffer) {
  if (buffer->borrowed) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the buffer is borrowed; one from a run goes when the run ends, and an allocation by "
         "pointer with zcopy_pointer_free");
  }
}

void zcopy::core::free_pointers_of(const zcopy_workspace* workspace) noexcept {
  if (driver_lost_to_fork()) return;
  const ApiCall call;
  std::vector<std::unique_ptr<PointerAllocation>> left;
  logging_failure("listing a workspace's allocations", [&] {
    const std::scoped_lock lock(table().mutex);
    left.reserve(table().entries.size());
    for (auto& [start, allocation] : table().entries) {
      if (allocation->workspace == workspace) left.push_back(std::move(allocation));
    }
    std::erase_if(table().entries, [](const PointerTable::Entry& entry) { return !entry.second; });
  });
  for (const auto& allocation : left)
    logging_failure("freeing a workspace's allocations",
                    [&] { allocation->handle.core->release(); });
}

zcopy_status zcopy_pointer_allocate(zcopy_workspace* workspace, size_t bytes,
                                    const zcopy_buffer_options* options, void** out_ptr) {
  return guarded(__func__, out_ptr, [&] {
    const zcopy_buffer_options known = read_options(options);
    Request request =
        allocate_request(*core_of(workspace), std::max<size_t>(bytes, 1), ZCOPY_READ_WRITE, known);
    if (request.is(kNew)) request.source = NewMemory{.needs_address = true};
    auto allocation = std::make_unique<PointerAllocation>(
        PointerAllocation{request.bytes,
                          workspace,
                          nullptr,
                          {open_buffer(core_of(workspace), request, callback_of(known)), true}});
    void* pointer = allocation->handle.core->host_pointer();
    if (pointer == nullptr) {
      allocation->reservation = reserve_addresses(request.bytes);
      pointer = allocation->reservation.get();
    }
    const std::scoped_lock lock(table().mutex);
    table().entries.emplace(table().after(pointer), address_of(pointer), std::move(allocation));
    return pointer;
  });
}

zcopy_status zcopy_pointer_lookup(const zcopy_workspace* workspace, const void* ptr,
                                  zcopy_buffer** out_buffer, size_t* out_offset) {
  return guarded(__func__, out_buffer, [&] {
    const std::scoped_lock lock(table().mutex);
    const auto found = table().containing(workspace, non_null(ptr, "the pointer"));
    if (out_offset != nullptr) *out_offset = address_of(ptr) - found->first;
    return &found->second->handle;
  });
}

zcopy_status zcopy_pointer_free(zcopy_workspace* workspace, void* ptr) {
  return guarded(__func__, [&] {
    if (ptr == nullptr) return;
    std::unique_lock lock(table().mutex);
    const auto found = table().containing(workspace, ptr);
    if (found->first != address_of(ptr)) {
      fail(ZCOPY_ERROR_WRONG_OWNER, ptr, " is ", address_of(ptr) - found->first,
           " bytes inside an allocation; pass its first address");
    }
    const auto allocation = std::move(found->second);
    table().entries.erase(found);
    lock.unlock();
    allocation->handle.core->release();
  });
}
