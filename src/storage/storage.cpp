#include "storage/storage.hpp"

#include "storage/hand_overs.hpp"

namespace zcopy::core {
namespace {

Allocation allocation_for(std::shared_ptr<Workspace> workspace, Origin origin,
                          const Request& request) {
  Allocation allocation{std::move(workspace), origin, request, request.keep};
  allocation.request.keep = nullptr;
  allocation.request.alias = nullptr;
  if (const auto* descriptor = request.as<DescriptorMemory>())
    allocation.file = file_id(descriptor->fd());
  return allocation;
}

// Takes memory that other devices use too away from them.
void acquire_first(Locked& state, Memory& memory, const Root& first) {
  const Allocation& allocation = state.allocation();
  if (const auto* descriptor = allocation.request.as<DescriptorMemory>())
    await_dma_buf(descriptor->fd(), allocation.device_writes());
  if (memory.traits.may_stay_mapped) return memory.acquire({*first.queue});
  if (allocation.device_writes() || first.is_bound()) {
    memory.acquire({*first.queue});
    state->in_flight.add(*first.queue);
    return;
  }
  // Any queue may read a read-only buffer at once, so the acquire must have run. The host's own
  // memory is ready now, and need not wait for the user's queue.
  std::shared_ptr<Queue> queue = first.queue;
  if (allocation.request.is(kHostMemory))
    queue = Queue::make_private(allocation.workspace->context(), allocation.device().id);
  memory.acquire({*queue});
  queue->wait();
}

Ownership first_ownership(const Allocation& allocation, const Root& first) {
  using enum Ownership::Side;
  if (!first.is_bound()) return {.side = kDevice, .unbound = 1};
  // A binding's staged copy starts empty, while a cl_mem that wraps the memory has its bytes.
  return {
      .side = allocation.placement() == ZCOPY_STAGED ? kHost : kDevice, .unbound = 0, .bound = 1};
}

}  // namespace

std::shared_ptr<Storage> Storage::open(std::shared_ptr<Workspace> workspace, Origin origin,
                                       const Request& request, const std::shared_ptr<Root>& first) {
  auto storage = std::make_shared<Storage>(allocation_for(std::move(workspace), origin, request));
  const Allocation& allocation = storage->allocation_;
  // These may hold the last references to other storages, which must not go under the lock.
  std::vector<Claimant> over_addresses;
  std::vector<Claimant> over_file;
  // Others find the storage as soon as it has a claim, and wait for the lock until it is whole.
  Locked state = storage->lock();
  auto remains = std::make_shared<Remains>();
  if (!request.addresses().empty()) {
    const bool exclusive = request.unshareable == nullptr;
    over_addresses = remains->addresses.take({request.addresses(), storage, exclusive});
    if (!remains->addresses.is_taken()) return nullptr;
  }
  storage->create_memory(state, request, *first);
  if (state->memory) remains->keep = state->memory->keep;
  // New memory can be claimed already only if it was freed while wrapped, which harms nobody here.
  if (request.host == nullptr && allocation.host != nullptr)
    over_addresses = remains->addresses.take({allocation.addresses(), storage, true});
  if (allocation.file)
    over_file = remains->file.take({{0, request.bytes}, storage, false}, allocation.file);
  storage->note_neighbours(over_addresses);
  storage->note_neighbours(over_file);

  state->roots.add(first);
  state->remains = std::move(remains);
  // Whoever made an adopted handle may have used it.
  if (request.is(kClMem)) storage->expose();
  if (allocation.is_read_only_buffer()) ++allocation.workspace->context_queues().watchers;
  state->ownership = first_ownership(allocation, *first);
  return storage;
}

void Storage::create_memory(Locked& state, const Request& request, const Root& first) {
  auto [choice, memory] = make_memory(allocation_.workspace->site(), request);
  allocation_.choice = std::move(choice);
  if (!memory) return;
  acquire_first(state, *memory, first);
  allocation_.mem = memory->mem();
  state->memory = std::move(memory);
  if (state->memory->traits.copies_on_request || uses_standing_map(state))
    allocation_.host = state->memory->traits.host;
}

void Storage::note_neighbours(const std::vector<Claimant>& neighbours) {
  for (const Claimant& other : neighbours) {
    has_neighbours_ = true;
    if (other.storage) other.storage->has_neighbours_ = true;
  }
}

bool Storage::vacate(const std::shared_ptr<Storage>& storage) {
  const Locked state = storage->lock();
  const Ownership idle{.side = Ownership::Side::kHost, .unbound = 0, .bound = 1};
  if (state->ownership != idle) return false;
  if (!state->in_flight.remaining().empty() || !state->before_release.remaining().empty())
    return false;
  state->remains->addresses.drop();
  // Only through the claim could anybody else find it.
  const bool is_alone = storage.use_count() == 1;
  // The count is read without ordering, and the last other user's reads must be over.
  std::atomic_thread_fence(std::memory_order_acquire);
  return is_alone;
}

bool Storage::retarget(const std::shared_ptr<Storage>& storage, const Request& request) {
  std::vector<Claimant> neighbours;  // These must not go under the lock.
  const Locked state = storage->lock();
  Allocation& allocation = storage->allocation_;
  if (request.bytes != allocation.size() || request.device_access != allocation.device_access() ||
      !allocation.request.has_layout_for(request)) {
    return false;
  }
  allocation.request.host = request.host;
  allocation.host = request.host;
  state->memory->traits.host = request.host;
  state->host_is_private.reset();
  storage->has_neighbours_ = false;
  neighbours = state->remains->addresses.take({request.addresses(), storage, false});
  return neighbours.empty();
}

}  // namespace zcopy::core
