#include "storage/imports.hpp"

#include "storage/ordering.hpp"

namespace zcopy::core {
namespace {

// cl_khr_external_memory promises nothing of any byte of an import between its acquire and release.
bool is_acquired_whole(const Choice& choice) { return choice.route == ZCOPY_ROUTE_KHR_DMA_BUF; }

bool has_own_version(const Choice& choice) {
  return choice.placement != ZCOPY_IN_PLACE || is_acquired_whole(choice);
}

bool may_hold_back_writes(Storage& storage) {
  const Allocation& allocation = storage.allocation();
  if (allocation.device_writes()) return true;
  // By other routes, a map or a copy writes a read-only import's file directly.
  return is_acquired_whole(allocation.choice) && storage.lock()->was_written;
}

Layouts bytes_of_import(const Request& request, const Choice& choice) {
  const Layouts& layouts = request.layouts;
  if (layouts.empty() || is_acquired_whole(choice)) return {Layout::of({0, request.bytes})};
  return layouts;
}

bool share_a_byte(const Layouts& some, const Layouts& others) {
  for (const Layout& one : some) {
    if (std::ranges::any_of(others, [&](const Layout& other) { return one.overlaps(other); }))
      return true;
  }
  return false;
}

}  // namespace

OtherImports::OtherImports(Storage& storage)
    : request_(storage.allocation().request), self_(&storage) {
  if (storage.has_neighbours()) find(storage.allocation().file);
}

OtherImports::OtherImports(const Request& request) : request_(request) {
  if (const auto* descriptor = request.as<DescriptorMemory>()) find(file_id(descriptor->fd()));
}

void OtherImports::find(const Space& file) {
  if (!file) return;
  others_ = claimants_of({0, request_.bytes}, file);
  std::erase_if(others_, [&](const Claimant& other) {
    return !other.storage || other.storage.get() == self_ || !other.storage->is_open();
  });
}

std::vector<Claimant> OtherImports::rivals(const Choice& choice, bool host_writes) const {
  std::vector<Claimant> found;
  if (others_.empty()) return found;
  const bool is_written =
      self_ != nullptr ? may_hold_back_writes(*self_) : writes(request_.device_access);
  for (const Claimant& other : others_) {
    const Allocation& theirs = other.storage->allocation();
    if (!has_own_version(choice) && !has_own_version(theirs.choice)) continue;
    if (!host_writes && !is_written && !may_hold_back_writes(*other.storage)) continue;
    if (share_a_byte(bytes_of_import(request_, choice),
                     bytes_of_import(theirs.request, theirs.choice)))
      found.push_back(other);
  }
  return found;
}

void OtherImports::require_no_active_rival(const Choice& choice, bool host_writes) const {
  for (const Claimant& rival : rivals(choice, host_writes)) {
    const Ownership ownership = rival.storage->ownership();
    if (ownership.unbound == 0 && ownership.runs == 0) continue;
    fail(ZCOPY_ERROR_OVERLAP,
         "another import of the same memory is the device's now, and the two could disagree; use "
         "one "
         "import, or bind the other and end its run first");
  }
}

bool OtherImports::order_before(const Queue& queue) const {
  if (others_.empty()) return false;
  bool found = false;
  for (const Claimant& other : others_) {
    // An unbound import is the device's, and its user orders its work.
    if (other.storage->ownership().bound > 0 && core::order_before(*other.storage, queue))
      found = true;
  }
  if (self_ == nullptr) return found;

  // An upload may follow. The checker cannot know that two mappings are one memory, and would take
  // another's download for the host changing that upload's source.
  const Allocation& allocation = self_->allocation();
  allocation.device().tell_checker(allocation.mem, ZCOPY_CHECK_WRITE_SOURCE_CHANGED);
  if (found && allocation.uploads_eagerly()) queue.wait();
  return found;
}

void follow_other_imports(Storage& storage, const Queue& queue) {
  if (!OtherImports(storage).order_before(queue)) return;
  Locked state = storage.lock();
  if (state->is_open()) order_on(state, queue);
}

}  // namespace zcopy::core
