// zcopy._native.Ring.
#pragma once

#include "io.hpp"

namespace zcopy::python {

class PyRing {
 public:
  // `callback` is None, or gets a slot's index and its step's zcopy.Error or None.
  PyRing(const Workspace& workspace, size_t slots, nb::handle callback);
  PyRing(const PyRing&) = delete;

  std::vector<nb::handle> references() const;
  void clear() noexcept;

  const std::vector<nb::object>& ios() const { return ios_; }
  uintptr_t handle() { return to_int(ring_.get().get()); }
  size_t pending() { return ring_ ? zcopy_ring_pending(ring_.get().get()) : 0; }
  // The end of the step that take() or collect() would wait for, or null.
  cl_event end_of_oldest(bool only_if_full);

  // The same, for a caller that will wait for it with the GIL.
  Event event_to_await(bool only_if_full);

  // These give the slot's index.
  size_t take();
  size_t collect();
  void submit(PyIo& io, Events after);
  void wait();
  void release();

 private:
  using Handle = std::shared_ptr<zcopy_ring>;

  Handle create(const Workspace& workspace, size_t slots);
  // Of the pending steps, counted from the oldest.
  cl_event end_of_pending(size_t position);
  bool take_would_block();
  void await_oldest(const Wait& wait);
  static void pass_on(const zcopy_slot* slot, zcopy_status status, void* user_data);
  template <class Call>
  void call(Call step);

  nb::object callback_;
  std::shared_ptr<Calls> calls_ = std::make_shared<Calls>();
  Shared<Handle> ring_;
  Waiter waiter_;
  std::vector<nb::object> ios_;
  size_t newest_ = 0;               // The slot of the last step that was submitted.
  const Wait* draining_ = nullptr;  // That of wait(), while it is inside that.
  std::exception_ptr raised_;       // By the callback or by Ctrl-C, inside a call of zcopy's.
};

}  // namespace zcopy::python
