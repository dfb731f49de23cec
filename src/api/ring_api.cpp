// The entry points of zcopy/ring.h.
#include <deque>

#include "api/boundary.hpp"
#include "io/ring.hpp"

using namespace zcopy::core;

struct zcopy_ring {
  zcopy_ring_options options{};
  std::deque<zcopy_io> ios;
  std::vector<zcopy_slot> slots;
  std::optional<Ring> core;
  bool in_callback = false;
};

namespace {

Ring& ring_of(zcopy_ring* ring) {
  if (required(ring, "the ring").in_callback)
    fail(ZCOPY_ERROR_IN_RUN, "the ring is inside its callback; use it after that has returned");
  return *ring->core;
}

void pass_on_oldest(const char* function, zcopy_ring& ring) {
  const zcopy_slot& slot = ring.slots[ring.core->slot_of(ring.core->oldest())];
  const zcopy_status status = guarded(function, [&] { ring.core->collect(); });
  ring.in_callback = true;
  FirstFailure failure;
  failure.attempt([&] { ring.options.callback(&slot, status, ring.options.user_data); });
  ring.in_callback = false;
  failure.rethrow();
}

}  // namespace

zcopy_status zcopy_ring_create(zcopy_workspace* workspace, const zcopy_ring_options* options,
                               zcopy_ring** out_ring) {
  return guarded(__func__, out_ring, [&] {
    constexpr size_t kMostSlots = 64;
    auto ring = std::make_unique<zcopy_ring>();
    ring->options = read_options(options);
    const size_t count = ring->options.slots != 0 ? ring->options.slots : 3;
    if (count > kMostSlots)
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, count, " slots are too many; ask for up to ", kMostSlots);
    std::vector<Io*> ios;
    for (size_t index = 0; index < count; ++index) {
      zcopy_io& io = ring->ios.emplace_back();
      io.core = std::make_unique<Io>(core_of(workspace));
      ios.push_back(io.core.get());
    }
    ring->core.emplace(*core_of(workspace), std::move(ios));
    ring->slots.resize(count);
    for (size_t index = 0; index < count; ++index) {
      zcopy_io& io = ring->ios[index];
      ring->slots[index] = {index, 0, &io, io.core->queue()->get()};
      io.slot = &ring->slots[index];
    }
    return ring.release();
  });
}

size_t zcopy_ring_size(const zcopy_ring* ring) { return ring != nullptr ? ring->slots.size() : 0; }

size_t zcopy_ring_pending(const zcopy_ring* ring) {
  return ring != nullptr ? ring->core->pending() : 0;
}

zcopy_status zcopy_ring_slot(zcopy_ring* ring, size_t index, const zcopy_slot** out_slot) {
  return guarded(__func__, out_slot, [&] {
    if (index >= required(ring, "the ring").slots.size()) {
      fail(ZCOPY_ERROR_OUT_OF_RANGE, "there is no slot ", index, "; the ring's are 0 to ",
           ring->slots.size() - 1);
    }
    return &ring->slots[index];
  });
}

zcopy_status zcopy_ring_take(zcopy_ring* ring, const zcopy_slot** out_slot) {
  const char* function = __func__;
  return guarded(function, out_slot, [&] {
    Ring& core = ring_of(ring);
    while (ring->options.callback != nullptr && !core.is_taken() &&
           (core.is_full() || core.oldest_has_ended()))
      pass_on_oldest(function, *ring);
    const uint64_t step = core.take();
    zcopy_slot& slot = ring->slots[core.slot_of(step)];
    slot.step = step;
    return &slot;
  });
}

zcopy_status zcopy_ring_submit(zcopy_ring* ring, cl_uint wait_count, const cl_event* wait_events) {
  return guarded(__func__, [&] {
    Ring& core = ring_of(ring);
    const Events after = checked_events(wait_count, wait_events);
    zcopy_io& io = ring->ios[core.slot_of(core.taken())];
    refuse_in_step(io);
    io.run_buffers.clear();
    core.submit(after, ring->options.callback != nullptr);
  });
}

zcopy_status zcopy_ring_collect(zcopy_ring* ring, const zcopy_slot** out_slot) {
  if (out_slot != nullptr) *out_slot = nullptr;
  return guarded(__func__, [&] {
    Ring& core = ring_of(ring);
    required(out_slot, "the place for the result") = &ring->slots[core.slot_of(core.oldest())];
    core.collect();
  });
}

zcopy_status zcopy_ring_wait(zcopy_ring* ring) {
  const char* function = __func__;
  return guarded(function, [&] {
    Ring& core = ring_of(ring);
    FirstFailure failure;
    while (core.pending() > 0) {
      if (ring->options.callback != nullptr) {
        pass_on_oldest(function, *ring);
      } else {
        failure.attempt([&] { core.collect(); });
      }
    }
    failure.rethrow();
  });
}

void zcopy_ring_release(zcopy_ring* ring) { destroy(ring); }
