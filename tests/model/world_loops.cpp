// Steps for loops: registered memory, and a ring whose ios the other steps use too.
#include "model/world.hpp"

namespace zcopy::model {

// A promise changes what zcopy keeps, and must change nothing else.
void World::promise() {
  if (!promised_.empty() && one_in(3)) return end_promise();
  const Span span = promised_.emplace_back(some_host_memory());
  call("register " + name_of(span), {}, Blocks::kNever,
       [&] { return zcopy_host_register(span.host(), span.bytes); });
}

void World::end_promise() {
  const Span span = promised_.front();
  promised_.pop_front();
  call("unregister " + name_of(span), {}, Blocks::kMaybe,
       [&] { return zcopy_host_unregister(span.host(), span.bytes); });
}

void World::ring_submit() {
  if (ring_ == nullptr) {
    const zcopy_ring_options options{sizeof options, kSlots, nullptr, nullptr};
    check(zcopy_ring_create(main_, &options, &ring_));
    if (zcopy_ring_size(ring_) != kSlots) refuse("the ring has another number of slots");
    for (size_t i = 0; i < kSlots; ++i) {
      const zcopy_slot* slot = nullptr;
      check(zcopy_ring_slot(ring_, i, &slot));
      Io& io = ios_[kOwnIos + i];
      io.io = slot->io;
      io.slot = slot;
      io.first_queue = queue_of(main_);
      io.queue = cl::CommandQueue(slot->queue, true);
    }
  }
  Outcome outcome;
  outcome.refuse_if(submitted_ - collected_ == kSlots, ZCOPY_ERROR_IN_RUN);
  const zcopy_slot* slot = nullptr;
  if (!call("take a slot", outcome, Blocks::kNever, [&] { return zcopy_ring_take(ring_, &slot); }))
    return;
  Io& io = ios_[kOwnIos + submitted_ % kSlots];
  if (slot->step != submitted_ || slot->io != io.io) refuse("the ring gave the wrong slot");

  if (io.bindings.empty() || one_in(2)) bind(io);
  if (!io.in_run) begin(io);
  if (io.in_run && one_in(3)) hold_back(io.queue);
  for (const auto& [name, binding] : io.bindings) use_name(io, name);
  const std::vector<cl_event> after = some_events(io.queue);
  outcome.refuse_if(!io.in_run, ZCOPY_ERROR_NOT_IN_RUN);
  if (!call("submit " + name_of(io), outcome, Blocks::kUnlessImported,
            [&] { return zcopy_ring_submit(ring_, after.size(), after.data()); })) {
    return;
  }
  ++submitted_;
  // A ring gives out no event, so whoever needs the memory before it is collected has this marker.
  cl_event done = nullptr;
  clEnqueueMarkerWithWaitList(io.queue(), 0, nullptr, &done);
  io.queue.flush();
  ended(io, std::make_shared<Event>(done));
}

void World::ring_collect() {
  if (ring_ == nullptr) return;
  if (zcopy_ring_pending(ring_) != submitted_ - collected_)
    refuse("the ring has ", zcopy_ring_pending(ring_), " steps pending");
  Outcome outcome;
  outcome.refuse_if(submitted_ == collected_, ZCOPY_ERROR_NOT_IN_RUN);
  const zcopy_slot* slot = nullptr;
  if (!call("collect a step", outcome, Blocks::kMaybe,
            [&] { return zcopy_ring_collect(ring_, &slot); }))
    return;
  if (slot->step != collected_) refuse("step ", slot->step, " came out of turn");
  waited_for(ios_[kOwnIos + collected_ % kSlots]);
  ++collected_;
}

void World::ring_wait() {
  if (ring_ == nullptr) return;
  call("collect every step", {}, Blocks::kMaybe, [&] { return zcopy_ring_wait(ring_); });
  for (; collected_ < submitted_; ++collected_) waited_for(ios_[kOwnIos + collected_ % kSlots]);
}

void World::release_ring() {
  if (ring_ == nullptr) return;
  call("release the ring", {}, Blocks::kMaybe, [&] {
    zcopy_ring_release(ring_);
    return ZCOPY_OK;
  });
  ring_ = nullptr;
  submitted_ = collected_ = 0;
  for (size_t i = kOwnIos; i < ios_.size(); ++i) ended(ios_[i], nullptr);
  for (size_t i = kOwnIos; i < ios_.size(); ++i) released(ios_[i]);
}

}  // namespace zcopy::model
