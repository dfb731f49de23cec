// zcopy/ring.h for C++.
#ifndef ZCOPY_CPP_RING_HPP
#define ZCOPY_CPP_RING_HPP

#include <exception>
#include <functional>
#include <zcopy/cpp/io.hpp>

namespace zcopy {

// It belongs to its Ring.
class Slot {
 public:
  explicit Slot(const zcopy_slot* slot) noexcept : io(slot->io), slot_(slot) {}

  size_t index() const noexcept { return slot_->index; }
  uint64_t step() const noexcept { return slot_->step; }
  cl_command_queue queue() const noexcept { return slot_->queue; }

  Io io;

 private:
  const zcopy_slot* slot_;
};

class Ring {
 public:
  // `error` is null if the step succeeded. What the callback throws comes out of take() or wait().
  using Callback = std::function<void(Slot& slot, const Error* error)>;

  explicit Ring(const Workspace& workspace, size_t slots = 3, Callback callback = nullptr)
      : state_(std::make_unique<State>()) {
    const zcopy_ring_options options{sizeof options, slots, callback ? pass_on : nullptr,
                                     state_.get()};
    state_->callback = std::move(callback);
    state_->ring.reset(
        detail::result_of<zcopy_ring*>(zcopy_ring_create, workspace.get(), &options));
    for (size_t i = 0; i < size(); ++i)
      state_->slots.emplace_back(detail::result_of<const zcopy_slot*>(zcopy_ring_slot, get(), i));
  }

  zcopy_ring* get() const noexcept { return state_ ? state_->ring.get() : nullptr; }
  size_t size() const noexcept { return zcopy_ring_size(get()); }
  size_t pending() const noexcept { return zcopy_ring_pending(get()); }
  Slot* begin() { return state_->slots.data(); }
  Slot* end() { return begin() + size(); }

  Slot& take() {
    const auto* slot = detail::result_of<const zcopy_slot*>(zcopy_ring_take, get());
    rethrow();
    return state_->slots[slot->index];
  }

  // Begins a run in the slot that take() gives, calls `enqueue(run)`, and submits. If that returns
  // an Event, such as a kernel's, its failure is the step's. If it throws, there is no step.
  template <class Enqueue>
  void submit(Enqueue&& enqueue) {
    submit_after({}, std::forward<Enqueue>(enqueue));
  }

  // The same for inputs that are ready only after those events.
  template <class Enqueue>
  void submit_after(Events ready, Enqueue&& enqueue) {
    Run run = take().io.begin_after(ready);
    Event last;
    if constexpr (std::is_same_v<std::invoke_result_t<Enqueue, const Run&>, Event>) {
      last = std::forward<Enqueue>(enqueue)(std::as_const(run));
    } else {
      std::forward<Enqueue>(enqueue)(std::as_const(run));
    }
    const Events after(last);
    check(zcopy_ring_submit(get(), after.size(), after.data()));
    static_cast<void>(run.io_.release());
  }

  // Throws the step's failure, whose message has the step's number.
  Slot& collect() {
    const auto* slot = detail::result_of<const zcopy_slot*>(zcopy_ring_collect, get());
    return state_->slots[slot->index];
  }

  void wait() {
    check(zcopy_ring_wait(get()));
    rethrow();
  }

 private:
  struct Release {
    void operator()(zcopy_ring* ring) const noexcept { zcopy_ring_release(ring); }
  };
  struct State {
    std::unique_ptr<zcopy_ring, Release> ring;
    std::vector<Slot> slots;
    Callback callback;
    std::exception_ptr thrown;
  };

  static void pass_on(const zcopy_slot* slot, zcopy_status status, void* data) {
    auto& state = *static_cast<State*>(data);
    try {
      if (status == ZCOPY_OK) return state.callback(state.slots[slot->index], nullptr);
      const Error error(status, zcopy_last_error(), zcopy_last_opencl_error());
      state.callback(state.slots[slot->index], &error);
    } catch (...) {
      if (!state.thrown) state.thrown = std::current_exception();
    }
  }

  void rethrow() {
    if (state_->thrown) std::rethrow_exception(std::exchange(state_->thrown, nullptr));
  }

  std::unique_ptr<State> state_;
};

}  // namespace zcopy

#endif
