// Opening a Storage, its holders and views, and closing it.
#include "buffer/storage.hpp"

#include <condition_variable>

#include "buffer/registry.hpp"
#include "opencl/later.hpp"

namespace zcopy::core {

using enum Ownership::Side;

// What outlives the driver's use of the memory. The callbacks run when the last reference goes.
struct Storage::Remains {
  std::shared_ptr<void> keep;
  std::optional<Claim> claim{std::in_place};
  std::vector<std::function<void()>> callbacks;

  ~Remains() {
    claim.reset();
    keep.reset();
    for (const auto& callback : callbacks) ignoring_failure(callback);
  }
};

// For threads that wait until another's release of some storage is over.
struct Endings {
  Mutex<Rank::kHandOff> mutex;
  std::condition_variable_any changed;
  std::atomic<size_t> waiters{0};
};

Storage::Storage(std::shared_ptr<Workspace> workspace, Origin origin, Request request)
    : workspace_(std::move(workspace)),
      origin_(origin),
      request_(std::move(request)),
      sub_buffers_(workspace_->device()) {}

std::shared_ptr<Storage> Storage::open(std::shared_ptr<Workspace> workspace, Origin origin,
                                       const Request& request,
                                       const std::shared_ptr<Holder>& first) {
  // Another io's storage for the very same pointer can be shared.
  ignoring_failure([&] {
    clear_parked(request.addresses(), [&](const Claimant& other) {
      return origin == Origin::kPointer && request.unshareable == nullptr &&
             other.addresses == request.addresses() &&
             other.storage->request().has_layout_for(request) &&
             &other.storage->workspace() == workspace.get();
    });
  });
  auto storage = std::make_shared<Storage>(std::move(workspace), origin, request);
  Storage& self = *storage;
  std::vector<Claimant> neighbours;
  // Others find the storage as soon as it has a claim, and wait in is_open() until it is whole.
  const Lock lock(self.mutex_);
  auto remains = std::make_shared<Remains>();
  if (!request.addresses().empty()) {
    neighbours =
        remains->claim->take({request.addresses(), storage, request.unshareable == nullptr});
    if (!remains->claim->taken()) return nullptr;
  }
  MemoryPtr memory;
  std::tie(self.choice_, memory) = make_memory(self.workspace_->site(), request);
  if (memory) {
    // Any queue may read at once what the device cannot write, so its acquire must have run. The
    // host's own memory is ready now, and need not wait for the user's queue.
    const bool waits =
        !memory->traits.may_stay_mapped && !writes(request.device_access) && !first->bound;
    const std::shared_ptr<Queue> queue =
        waits && request.is(kHostMemory)
            ? Queue::make_private(self.workspace_->context(), self.workspace_->device().id)
            : first->home;
    memory->acquire({*queue});
    if (!memory->traits.may_stay_mapped) waits ? queue->wait() : void(self.in_flight_.add(*queue));
    remains->keep = memory->keep;
    self.mem_ = memory->mem();
    self.memory_ = std::move(memory);
    if (self.memory_->traits.copies_on_request || self.keeps_map())
      self.host_ = self.memory_->traits.host;
    // New memory can be claimed already only if it was freed while wrapped, which harms nobody
    // here.
    if (request.host == nullptr && self.host_ != nullptr)
      neighbours = remains->claim->take({self.addresses(), storage, true});
  }
  for (const Claimant& other : neighbours) {
    self.has_neighbours_ = true;
    if (other.storage) other.storage->has_neighbours_ = true;
  }
  self.holders_.push_back(first);
  self.remains_ = std::move(remains);
  // Whoever made an adopted handle may have used it.
  self.exposed_ = request.is(kClMem);
  if (!writes(request.device_access) && origin != Origin::kPointer)
    ++self.workspace_->siblings().read_only_buffers;
  // A binding's staged copy starts empty, while a cl_mem that wraps the memory has its bytes.
  const bool is_empty = first->bound && self.choice_.placement == ZCOPY_STAGED;
  self.state_ = {.side = is_empty ? kHost : kDevice,
                 .unbound = first->bound ? 0U : 1U,
                 .bound = first->bound ? 1U : 0U};
  return storage;
}

bool Storage::vacate(const std::shared_ptr<Storage>& storage) {
  Storage& self = *storage;
  const Lock lock(self.mutex_);
  const Ownership at_rest{.side = kHost, .unbound = 0, .bound = 1};
  if (self.state_ != at_rest || !self.in_flight_.remaining().empty() ||
      !self.bystanders_.remaining().empty()) {
    return false;
  }
  self.remains_->claim.emplace();
  // Only through the claim could anybody else find it.
  const bool is_alone = storage.use_count() == 1;
  std::atomic_thread_fence(std::memory_order_acquire);
  return is_alone;
}

bool Storage::occupy(const std::shared_ptr<Storage>& storage, const Request& request) {
  Storage& self = *storage;
  const Lock lock(self.mutex_);
  if (request.bytes != self.size() || request.device_access != self.device_access() ||
      !self.request_.has_layout_for(request)) {
    return false;
  }
  self.request_.host = request.host;
  self.host_ = request.host;
  self.memory_->traits.host = request.host;
  self.has_neighbours_ = false;
  self.host_may_be_shared_.reset();
  return self.remains_->claim->take({request.addresses(), storage, false}).empty();
}

bool Storage::is_open() { return state().side != kNobody; }

bool Storage::outwait() {
  is_open();
  // MinGW's std::atomic::wait can miss its wake-up.
  auto& endings = immortal<Endings>();
  std::unique_lock lock(endings.mutex);
  ++endings.waiters;
  endings.changed.wait(lock, [&] { return end_ != End::kWaiting; });
  --endings.waiters;
  return end_ != End::kLeftToDriver;
}

bool Storage::add_holder(const std::shared_ptr<Holder>& holder) {
  const Lock lock(mutex_);
  if (state_.side == kNobody) return false;
  const Transition change = allowed(holder->bound ? Step::kAddBound : Step::kAddUnbound);
  if (change.hand_over == HandOver::kToDevice) {
    upload_all(*holder->home);
    holder->home->barrier();
    for (const Loan* loan : loans_) loan->queue->follow(*holder->home);
  }
  holders_.push_back(holder);
  commit(change);
  return true;
}

std::shared_ptr<Holder> Storage::first_holder() {
  const Lock lock(mutex_);
  const auto bound =
      std::ranges::find_if(holders_, [](const auto& holder) { return holder->bound.load(); });
  return bound != holders_.end() ? *bound : holders_.empty() ? nullptr : holders_.front();
}

std::shared_ptr<Queue> Storage::home_of(const Holder& holder) {
  const Lock lock(mutex_);
  return holder.home;
}

void Storage::move_home(Holder& holder, const std::shared_ptr<Queue>& queue) {
  const Lock lock(mutex_);
  if (holder.home != queue) queue->follow(*holder.home);
  holder.home = queue;
}

cl_mem Storage::add_view(Range range) {
  const Lock lock(mutex_);
  if (range.empty() || mem_ == nullptr || !memory_ ||
      range.offset % workspace_->sub_buffer_alignment() != 0)
    return nullptr;
  try {
    return sub_buffers_.add(range, [&] {
      // Sub-buffers cannot nest, and an adopted cl_mem may be one already.
      cl_mem outer = request_.is(kClMem)
                         ? info<cl_mem>(clGetMemObjectInfo, mem_, CL_MEM_ASSOCIATED_MEMOBJECT)
                         : nullptr;
      cl_buffer_region region{range.offset, range.bytes};
      if (outer != nullptr) region.origin += info<size_t>(clGetMemObjectInfo, mem_, CL_MEM_OFFSET);
      return Mem(checked("clCreateSubBuffer", clCreateSubBuffer, outer != nullptr ? outer : mem_, 0,
                         CL_BUFFER_CREATE_TYPE_REGION, &region));
    });
  } catch (const Error& error) {
    // Early versions of Arm's import have no sub-buffers.
    if (error.opencl_code() != CL_INVALID_OPERATION || choice_.route != ZCOPY_ROUTE_ARM_IMPORT)
      throw;
    return range.offset == 0 ? mem_ : nullptr;
  }
}

void Storage::remove_view(const Holder& holder, const void* handle, Range range) {
  const Lock lock(mutex_);
  ignoring_failure([&] { sub_buffers_.remove(range, *holder.home); });
  close_or_orphan_map(handle, *holder.home);
}

void Storage::set_pointer_argument(cl_kernel kernel, cl_uint index, size_t offset) {
  const Lock lock(mutex_);
  if (memory_) memory_->set_pointer_argument(kernel, index, offset);
}

void Storage::await_work(const Holder& holder, const std::shared_ptr<void>& kept) {
  Lock lock(mutex_);
  if (holder.gone) return;
  track_kernels(holder);
  if (!kept) return wait_for_work(lock, *holder.home);
  keep_until_work_ends(kept);
}

void Storage::keep_until_work_ends(const std::shared_ptr<void>& kept) {
  in_flight_.close_all();
  for (const Work& work : in_flight_.remaining())
    keep_until_complete(work.end, kept, workspace_->device().has(Quirk::kCallbackDeadlock));
}

// The work of staged copies of this storage's memory, which the driver may take for pinned.
std::vector<Work> Storage::work_on_pinned_bytes() {
  std::vector<Work> work;
  if (!has_neighbours_ || choice_.placement == ZCOPY_STAGED ||
      !workspace_->device().has(Quirk::kPinsByAddress))
    return work;
  for (const Claimant& other : claimants_of(addresses())) {
    if (!other.storage || other.storage.get() == this) continue;
    const Lock lock(other.storage->mutex_);
    for (const Loan* loan : other.storage->loans_) work.push_back({loan->queue, {}});
    for (const Work& theirs : other.storage->in_flight_.remaining()) work.push_back(theirs);
  }
  return work;
}

bool Storage::outlast(const Work& work) {
  const Lock lock(mutex_);
  if (state_.side == kNobody) return false;
  bystanders_.close(bystanders_.add(*work.queue), work.end);
  return true;
}

void Storage::drop_holder(Holder& holder, const void* handle, std::function<void()> then) {
  std::vector<Work> others;
  ignoring_failure([&] { others = work_on_pinned_bytes(); });
  Lock lock(mutex_);
  if (holder.gone) return;
  const Step step = holder.bound ? Step::kDropBound : Step::kDropUnbound;
  const bool wait = !then;
  if (then) remains_->callbacks.push_back(std::move(then));
  if (const Transition change = allowed(step); change.next.side == kNobody)
    return close(lock, holder, change, wait, std::move(others));

  // Other holders keep the memory, so only this one's map and kernels need an end.
  FirstFailure failure;
  failure.attempt([&] { close_or_orphan_map(handle, *holder.home); });
  commit(allowed(step));
  holder.gone = true;
  holders_.erase(std::ranges::find(holders_, &holder, &std::shared_ptr<Holder>::get));
  if (holder.launches) {
    failure.attempt([&] {
      if (!exposed_) return;
      bystanders_.remaining();
      bystanders_.add(workspace_->siblings().all_work());
      bystanders_.close_all();
      if (!wait) return;
      in_flight_.add(*holder.home);
      wait_for_work(lock, *holder.home);
    });
  }
  failure.rethrow();
}

bool Storage::set_parked(Holder& holder, bool parked) {
  const Lock lock(mutex_);
  if (holder.gone || holder.doomed) return false;
  holder.parked = parked;
  return true;
}

void Storage::drop_parked() {
  FirstFailure failure;
  for (Lock lock(mutex_);; lock.lock()) {
    const auto found = std::ranges::find_if(holders_, &Holder::parked);
    if (state_.side == kNobody || found == holders_.end()) break;
    const std::shared_ptr<Holder> holder = *found;
    holder->doomed = true;
    lock.unlock();
    failure.attempt([&] { drop_holder(*holder, nullptr, nullptr); });
    // One that could not even begin to go must not be tried for ever.
    if (!holder->gone) break;
  }
  // Another thread may have closed it.
  outwait();
  failure.rethrow();
}

bool Storage::evict() {
  std::vector<Work> others = work_on_pinned_bytes();
  Lock lock(mutex_);
  const Transition change = transition(state_, Step::kEvict);
  if (change.refusal == ZCOPY_OK)
    close(lock, *std::shared_ptr(holders_.front()), change, true, std::move(others));
  return change.refusal == ZCOPY_OK || change.refusal == ZCOPY_ERROR_RELEASED;
}

void Storage::close(Lock& lock, const Holder& holder, const Transition& change, bool wait,
                    std::vector<Work> others) {
  const Queue& queue = *holder.home;
  const Range all{0, size()};
  Ranges results;
  if (change.hand_over == HandOver::kWriteBack && !loans_.empty()) results = loans_[0]->outputs;
  if (change.hand_over == HandOver::kWriteBack && loans_.empty() && exposed_ &&
      !maps_.give_host(all, false))
    results = {&all, 1};

  FirstFailure failure;
  for (const void* handle : maps_.handles()) failure.attempt([&] { close_map(handle, queue); });
  if (memory_) {
    for (const Loan* loan : loans_) failure.attempt([&] { take_back_images(*loan); });
    failure.attempt([&] { drop_kept_map(queue); });
    failure.attempt([&] { write_back(queue, results); });
    if (state_.side != kHost || !loans_.empty()) {
      if (!memory_->traits.may_stay_mapped) failure.attempt([&] { lead(queue); });
      failure.attempt([&] { memory_->relinquish({queue}); });
    }
  }
  failure.attempt([&] {
    for (const Work& work : bystanders_.remaining()) others.push_back(work);
    in_flight_.add(others);
  });
  bystanders_ = {};
  const bool fragile = (!others.empty() && workspace_->device().has(Quirk::kPinsByAddress)) ||
                       sub_buffers_.must_outlive_work();
  for (const auto& other : holders_) other->gone = true;
  maps_ = {};
  state_ = change.next;
  let_go(lock, holder, wait, fragile, failure);
  failure.rethrow();
}

void Storage::write_back(const Queue& queue, Ranges results) {
  if (origin_ == Origin::kAllocated || !writes(device_access()) || request_.host == nullptr) return;
  for (const Range& range : results) {
    lead(queue);
    queue.barrier();
    if (memory_->traits.copies_on_request) {
      memory_->download({queue}, range);
    } else {
      void* mapped = memory_->map({queue}, range, ZCOPY_READ);
      queue.barrier();
      memory_->unmap({queue}, mapped, range, ZCOPY_READ);
    }
    queue.counters().moved(choice_.placement, 0, range.bytes);
  }
}

// `fragile` says that the driver's objects must not be released until the work has ended.
void Storage::let_go(Lock& lock, const Holder& holder, bool wait, bool fragile,
                     FirstFailure& failure) {
  // The members go from the last to the first.
  struct Leftovers {
    std::shared_ptr<Remains> remains;
    MemoryPtr memory;
    std::optional<SubBuffers> sub_buffers;
    std::vector<std::shared_ptr<ImageView>> images;
    ~Leftovers() {
      releasing_here([&] {
        for (const auto& image : images) image->mem = {};
        sub_buffers.reset();
        memory.reset();
      });
    }
  };
  auto left = std::make_shared<Leftovers>();
  left->remains = std::move(remains_);
  left->memory = std::move(memory_);
  left->sub_buffers.emplace(std::move(sub_buffers_));
  left->images = std::exchange(images_, {});
  const std::shared_ptr<void> keep = std::move(request_.keep);

  // Nobody has to wait for memory of the storage's own. The driver counts the kernels that use a
  // cl_mem, so if it will say when it destroys one, they need no tracking.
  // But memory that must be freed by a call is waited for if the caller can: NVIDIA's allocations
  // may fail while another thread frees.
  wait &= origin_ != Origin::kAllocated || fragile || uses_pointers();
  fragile |= !wait && workspace_->device().has(Quirk::kBlockingRelease) &&
             (left->remains->keep || !left->remains->callbacks.empty());
  const bool has_remains = left->remains->keep || !left->remains->callbacks.empty();
  const bool counted =
      !wait && mem_ != nullptr &&
      !(maps_have_overlapped_ && workspace_->device().has(Quirk::kMiscountedMaps)) &&
      (!has_remains || keep_until_destroyed(mem_, left->remains));
  failure.attempt([&] {
    if (!counted || fragile) track_kernels(holder);
  });
  if (!writes(device_access()) && origin_ != Origin::kPointer)
    --workspace_->siblings().read_only_buffers;
  bool deferred = !wait && !has_remains && !fragile;
  if (!wait && !deferred) {
    ignoring_failure([&] {
      holder.home->flush();
      keep_until_work_ends(counted && !fragile ? std::shared_ptr<void>(left->remains) : left);
      deferred = true;
    });
  }
  loans_.clear();
  end_ = wait ? End::kWaiting : End::kLeftToDriver;
  if (!deferred) failure.attempt([&] { wait_for_work(lock, *holder.home); });
  in_flight_ = {};
  holders_.clear();
  lock.unlock();
  left.reset();
  if (wait) end_ = End::kOver;
  if (auto& endings = immortal<Endings>(); endings.waiters > 0) {
    const std::scoped_lock waking(endings.mutex);
    endings.changed.notify_all();
  }
}

}  // namespace zcopy::core
