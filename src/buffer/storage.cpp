// Opening and closing a Storage.
#include "buffer/storage.hpp"

#include <algorithm>

namespace zcopy::core {

Storage::Opened Storage::open(std::shared_ptr<Workspace> workspace, Origin origin,
                              const Request& request) {
  auto storage = std::make_shared<Storage>(std::move(workspace), origin, request);
  // Others find the storage as soon as it is claimed, and wait in ready() until it is whole.
  const std::scoped_lock lock(storage->mutex_);
  storage->closed_ = true;
  Claim& claim = storage->remains_->claim;
  if (request.host != nullptr && request.bytes > 0 && request.unshareable == nullptr) {
    if (auto other = claim.take({address_of(request.host), request.bytes}, storage))
      return {nullptr, other};
  }
  try {
    storage->take(make_backing(storage->workspace(), request));
  } catch (...) {
    storage->memory_.reset();
    storage->remains_.reset();
    throw;
  }
  // New memory can be claimed already only if it was freed while wrapped, which harms nobody here.
  if (request.host == nullptr && storage->host_ != nullptr) {
    claim.take({address_of(storage->host_), request.bytes}, storage);
  }
  // Whoever made an adopted handle may have used it.
  storage->exposed_ = request.source == kClMem;
  storage->closed_ = false;
  return {storage, std::nullopt};
}

void Storage::take(Backing backing) {
  choice_ = std::move(backing.choice);
  remains_->keep = std::move(backing.keep);
  memory_ = std::move(backing.memory);
  if (!memory_) return;
  if (origin_ != Origin::kBound && !writes(device_access_))
    left_work_ = LeftWork::watch(workspace_->context());
  memory_->acquire({*workspace_->queue()});
  // Other workspaces may use it at once, and their queues are not ordered after the acquire.
  if (left_work_ && choice_.route == ZCOPY_ROUTE_KHR_DMA_BUF) workspace_->queue()->wait();
  mem_ = memory_->mem();
  uses_pointers_ = mem_ == nullptr;
  if (memory_->can_publish() || keeps_map()) host_ = memory_->host();
  // A staged copy that was given no contents must be filled by the first run.
  bound_ = origin_ == Origin::kBound && choice_.placement == ZCOPY_STAGED;
}

Storage::Storage(std::shared_ptr<Workspace> workspace, Origin origin, const Request& request)
    : workspace_(std::move(workspace)),
      origin_(origin),
      size_(request.bytes),
      device_access_(request.device_access),
      request_(request) {}

Storage::~Storage() {
  if (!closed()) ignoring_failure([&] { close(*workspace_->queue(), true); });
}

std::shared_ptr<Queue> Storage::home() const {
  const std::scoped_lock lock(home_mutex_);
  return home_;
}

std::shared_ptr<Queue> Storage::queue_or(const std::shared_ptr<Queue>& first_home) const {
  std::shared_ptr<Queue> queue = home();
  return queue ? queue : first_home;
}

void Storage::hand_to(const std::shared_ptr<Queue>& queue, const Queue& first_home) {
  const std::scoped_lock lock(home_mutex_);
  const Queue& last = home_ ? *home_ : first_home;
  if (&last != queue.get()) queue->follow(last);
  home_ = queue;
}

cl_mem Storage::expose() {
  if (!exposed_.load(std::memory_order_relaxed)) exposed_ = true;
  return mem_.load(std::memory_order_acquire);
}

bool Storage::ready() {
  const std::scoped_lock lock(mutex_);
  return !closed();
}

bool Storage::add_owner() {
  const std::scoped_lock lock(mutex_);
  if (closed()) return false;
  ++owners_;
  return true;
}

void Storage::remove_owner(const void* holder, const Queue& queue, std::function<void()> then) {
  std::unique_lock lock(mutex_);
  const bool wait = !then;
  FirstFailure failure;
  if (then) failure.attempt([&] { remains_->callbacks.push_back(std::move(then)); });
  if (--owners_ == 0) {
    failure.attempt([&] { close(queue, wait); });
  } else {
    if (const auto map = map_of(holder); map != maps_.end()) {
      failure.attempt([&] { close_map(map, queue); });
    }
    lock.unlock();
    if (wait) failure.attempt([&] { queue.wait(); });
  }
  failure.rethrow();
}

bool Storage::close_if_idle() {
  const std::scoped_lock lock(mutex_);
  if (!borrowers_.empty()) return false;
  if (!closed()) close(*workspace_->queue(), true);
  return true;
}

void Storage::close(const Queue& queue, bool wait) {
  FirstFailure failure;
  if (memory_) {
    const bool host_has_all = std::ranges::any_of(maps_, [&](const Map& map) {
      return map.range.contains({0, size_});
    });
    failure.attempt([&] { order_after_other_runs(queue, true); });
    for (auto map = maps_.begin(); map != maps_.end();) {
      failure.attempt([&, closing = map++] { close_map(closing, queue); });
    }
    failure.attempt([&] { drop_kept_map(queue); });
    if (!host_has_all) failure.attempt([&] { write_back(queue); });
    if (!bound_ || running() != nullptr) failure.attempt([&] { memory_->relinquish({queue}); });
    unwaited_ |= !memory_->may_stay_mapped();
  }
  mem_ = nullptr;
  closed_ = true;
  let_go(queue, wait, failure);
  failure.rethrow();
}

void Storage::write_back(const Queue& queue) {
  if (origin_ != Origin::kWrapped || !writes(device_access_) || request_.host == nullptr) return;
  const Range all{0, size_};
  std::span<const Range> results;
  if (const Borrower* borrower = running()) results = borrower->loan.outputs;
  if (!bound_ && exposed_) results = {&all, 1};
  for (const Range& range : results) {
    queue.barrier();
    if (memory_->can_publish()) {
      memory_->fetch({queue}, range);
    } else {
      void* mapped = memory_->map({queue}, range, ZCOPY_READ);
      queue.barrier();
      memory_->unmap({queue}, mapped, range, ZCOPY_READ);
    }
    count(queue, Direction::kDown, range.bytes);
  }
}

bool Storage::kernels_may_run() const {
  // Between runs no kernel may use bound memory.
  return bound_ ? !borrowers_.empty() : exposed_.load();
}

// Any queue of the context may be reading memory that the device cannot write.
std::vector<Storage::Reader> Storage::other_readers(const Queue& queue) const {
  if (!kernels_may_run() || writes(device_access_)) return {};
  std::vector<Reader> markers;
  for (const auto& other : Queue::all_in(queue.context())) {
    if (other.get() == &queue) continue;
    try {
      markers.emplace_back(other, other->marker());
    } catch (const Error&) {
      clFinish(other->get());
    }
  }
  for (Event& left : left_work_ ? left_work_->markers() : std::vector<Event>()) {
    markers.emplace_back(nullptr, std::move(left));
  }
  return markers;
}

void Storage::wait_for_users(const Queue& queue) const {
  if (!kernels_may_run() && !unwaited_ && !pending_) return;
  FirstFailure failure;
  failure.attempt([&] { queue.wait(); });
  // A failure of somebody else's work is not this release's.
  for (const Reader& reader : other_readers(queue)) {
    ignoring_failure([&] { (reader.first ? *reader.first : queue).wait(reader.second.get()); });
  }
  failure.rethrow();
}

void Storage::let_go(const Queue& queue, bool wait, FirstFailure& failure) {
  std::shared_ptr<Remains> remains = std::move(remains_);
  std::vector<std::function<void()>> callbacks = std::move(remains->callbacks);
  const auto finish = [](auto& last_reference, const auto& to_call) {
    last_reference.reset();
    for (const auto& callback : to_call) ignoring_failure(callback);
  };

  // Memory of the storage's own is freed by the driver's callback, so nobody has to wait for it.
  bool deferred = false;
  const Device& device = workspace_->device();
  bool must_wait =
      device.keeps_sub_buffers() ? !sub_buffers_.empty() : sub_buffers_.nested() && !device.is_cpu;
  if (const Event copy = std::move(copy_by_address_)) {
    bool ended = false;
    ignoring_failure([&] { ended = has_completed(copy.get()); });
    must_wait |= !ended;
  }
  if (memory_ && !must_wait && (!wait || (origin_ == Origin::kAllocated && !uses_pointers_))) {
    ignoring_failure([&] {
      remains->claim.orphan();
      queue.flush();
      const auto last_uses = [&] {
        std::vector<Event> uses{queue.marker()};
        for (Reader& reader : other_readers(queue)) uses.push_back(std::move(reader.second));
        return uses;
      };
      memory_->when_unused(last_uses,
                           [finish, remains, callbacks]() mutable { finish(remains, callbacks); });
      deferred = true;
      remains.reset();
    });
  }
  if (memory_ && !deferred) failure.attempt([&] { wait_for_users(queue); });
  sub_buffers_.clear();
  left_work_.reset();
  request_.keep.reset();
  memory_.reset();
  pending_ = {};
  if (!deferred) finish(remains, callbacks);
}

void Storage::require_open() const {
  if (closed()) {
    fail(ZCOPY_ERROR_RELEASED,
         "the buffer behind this handle has been released; keep a buffer "
         "until its views and bindings are no longer used");
  }
}

void Storage::count(const Queue& queue, Direction direction, size_t bytes) const {
  if (choice_.placement == ZCOPY_IN_PLACE) return;
  Counters& counters = queue.counters();
  (direction == Direction::kUp ? counters.bytes_uploaded : counters.bytes_downloaded) += bytes;
  if (choice_.placement == ZCOPY_STAGED) counters.bytes_copied += bytes;
}

}  // namespace zcopy::core
