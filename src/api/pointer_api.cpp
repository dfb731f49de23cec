// The entry points of zcopy/pointer.h, and the table behind them.
#include <shared_mutex>
#include <vector>

#include "api/boundary.hpp"
#include "memory/file.hpp"

using namespace zcopy::core;

namespace {

struct Allocation {
  zcopy_buffer handle;
  std::shared_ptr<void> reservation;  // For a buffer with no host address of its own.
};

struct Entry {
  size_t end;
  const zcopy_workspace* workspace;
  std::unique_ptr<Allocation> allocation;
};

// One table for the process, so that an error can tell a wrong workspace from a foreign pointer.
// Runtimes look up on every launch, so the sorted addresses lie together, where they stay in cache.
struct Table {
  std::shared_mutex mutex;
  std::vector<size_t> starts;
  std::vector<Entry> entries;

  ptrdiff_t after(const void* pointer) const {
    return std::ranges::upper_bound(starts, address_of(pointer)) - starts.begin();
  }

  size_t containing(const zcopy_workspace* workspace, const void* pointer) const {
    const auto index = static_cast<size_t>(after(pointer)) - 1;
    if (index >= entries.size() || entries[index].end <= address_of(pointer)) {
      fail(ZCOPY_ERROR_WRONG_OWNER, pointer,
           " is not inside a live allocation; pass a pointer from "
           "zcopy_pointer_allocate, and free it only once");
    }
    if (entries[index].workspace != workspace) {
      fail(ZCOPY_ERROR_WRONG_OWNER, pointer,
           " was allocated in another workspace; pass that workspace");
    }
    return index;
  }

  void insert(const void* pointer, Entry entry) {
    // With room in both, neither insertion can fail.
    if (starts.size() == starts.capacity()) {
      entries.reserve(2 * starts.size() + 16);
      starts.reserve(entries.capacity());
    }
    const ptrdiff_t index = after(pointer);
    starts.insert(starts.begin() + index, address_of(pointer));
    entries.insert(entries.begin() + index, std::move(entry));
  }

  std::unique_ptr<Allocation> remove(size_t index) {
    std::unique_ptr<Allocation> allocation = std::move(entries[index].allocation);
    starts.erase(starts.begin() + static_cast<ptrdiff_t>(index));
    entries.erase(entries.begin() + static_cast<ptrdiff_t>(index));
    return allocation;
  }
};

// Never destroyed, because workspaces may be released from static destructors.
Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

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
  ignoring_failure([&] {
    std::vector<std::unique_ptr<Allocation>> left;
    std::unique_lock lock(table().mutex);
    for (size_t index = table().entries.size(); index-- > 0;) {
      if (table().entries[index].workspace == workspace) left.push_back(table().remove(index));
    }
    lock.unlock();
    for (const auto& allocation : left)
      ignoring_failure([&] { allocation->handle.core->release(); });
  });
}

zcopy_status zcopy_pointer_allocate(zcopy_workspace* workspace, size_t bytes,
                                    const zcopy_buffer_options* options, void** out_ptr) {
  return guarded(__func__, out_ptr, [&] {
    const zcopy_buffer_options known = read_options(options);
    Request request =
        allocate_request(*core_of(workspace), std::max<size_t>(bytes, 1), ZCOPY_READ_WRITE, known);
    request.needs_address = true;
    auto allocation = std::make_unique<Allocation>();
    allocation->handle = {Buffer::open(core_of(workspace), request, known), true};
    void* pointer = allocation->handle.core->host_pointer();
    if (pointer == nullptr) {
      allocation->reservation = reserve_addresses(request.bytes);
      pointer = allocation->reservation.get();
    }
    const std::scoped_lock lock(table().mutex);
    table().insert(pointer,
                   {address_of(pointer) + request.bytes, workspace, std::move(allocation)});
    return pointer;
  });
}

zcopy_status zcopy_pointer_lookup(const zcopy_workspace* workspace, const void* ptr,
                                  zcopy_buffer** out_buffer, size_t* out_offset) {
  return guarded(__func__, out_buffer, [&] {
    const std::shared_lock lock(table().mutex);
    const auto found =
        table().containing(non_null(workspace, "the workspace"), non_null(ptr, "the pointer"));
    if (out_offset != nullptr) *out_offset = address_of(ptr) - table().starts[found];
    return &table().entries[found].allocation->handle;
  });
}

zcopy_status zcopy_pointer_free(zcopy_workspace* workspace, void* ptr) {
  return guarded(__func__, [&] {
    if (ptr == nullptr) return;
    std::unique_lock lock(table().mutex);
    const auto found = table().containing(non_null(workspace, "the workspace"), ptr);
    if (table().starts[found] != address_of(ptr)) {
      fail(ZCOPY_ERROR_WRONG_OWNER, ptr, " is ", address_of(ptr) - table().starts[found],
           " bytes inside an allocation; pass its first address");
    }
    const auto allocation = table().remove(found);
    lock.unlock();
    allocation->handle.core->release();
  });
}
