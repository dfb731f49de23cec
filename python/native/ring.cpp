#include "ring.hpp"

namespace zcopy::python {

PyRing::PyRing(const Workspace& workspace, size_t slots, nb::handle callback)
    : callback_(nb::borrow(callback)), ring_(create(workspace, slots), calls_), waiter_(workspace) {
  const Handle& ring = ring_.get();
  for (size_t i = 0; i < zcopy_ring_size(ring.get()); ++i) {
    const auto* slot = detail::result_of<const zcopy_slot*>(zcopy_ring_slot, ring.get(), i);
    ios_.push_back(
        nb::cast(new PyIo(workspace, ring, *slot, calls_), nb::rv_policy::take_ownership));
  }
}

PyRing::Handle PyRing::create(const Workspace& workspace, size_t slots) {
  const zcopy_ring_options options{sizeof options, slots, callback_.is_none() ? nullptr : pass_on,
                                   this};
  return {detail::result_of<zcopy_ring*>(zcopy_ring_create, workspace.get(), &options),
          zcopy_ring_release};
}

std::vector<nb::handle> PyRing::references() const {
  std::vector<nb::handle> all(ios_.begin(), ios_.end());
  all.push_back(callback_);
  return all;
}

void PyRing::clear() noexcept {
  ring_.drop();
  const std::vector<nb::object> last = std::exchange(ios_, {});
  callback_ = nb::none();
}

cl_event PyRing::end_of_pending(size_t position) {
  const size_t index = (newest_ + 1 + ios_.size() - pending() + position) % ios_.size();
  return nb::inst_ptr<PyIo>(ios_[index])->end_of_run();
}

bool PyRing::take_would_block() {
  return !callback_.is_none() && pending() == ios_.size() && ring_;
}

cl_event PyRing::end_of_oldest(bool only_if_full) {
  if (pending() == 0 || (only_if_full && !take_would_block())) return nullptr;
  return end_of_pending(0);
}

Event PyRing::event_to_await(bool only_if_full) {
  ring_.alone();
  return retained(end_of_oldest(only_if_full));
}

void PyRing::await_oldest(const Wait& wait) {
  if (wait.is_interruptible()) wait.until(end_of_oldest(false));
}

// An exception stops the call that this is in.
void PyRing::pass_on(const zcopy_slot* slot, zcopy_status status, void* user_data) {
  auto& self = *static_cast<PyRing*>(user_data);
  try {
    {
      nb::inst_ptr<PyIo>(self.ios_[slot->index])->forget_run();
      const Error error(status, status != ZCOPY_OK ? zcopy_last_error() : "",
                        zcopy_last_opencl_error());
      const GilHeld locked;
      const Shared<Handle>::CalledBack called_back(self.ring_);
      self.callback_(slot->index, status != ZCOPY_OK ? python_error_of(error) : nb::none());
    }
    if (self.draining_ != nullptr) self.await_oldest(*self.draining_);
  } catch (const nb::python_error&) {
    self.raised_ = std::current_exception();
    throw Error(ZCOPY_ERROR_COMMAND_FAILED, "the callback has raised an exception");
  }
}

template <class Call>
void PyRing::call(Call step) {
  const zcopy_status status =
      ring_.alone_without_gil([&](const Handle& ring) { return step(ring.get()); });
  if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
  check(status);
}

size_t PyRing::take() {
  // With no callback, it never blocks.
  if (callback_.is_none())
    return detail::result_of<const zcopy_slot*>(zcopy_ring_take, ring_.alone().get())->index;
  const zcopy_slot* slot = nullptr;
  call([&](zcopy_ring* ring) {
    if (!take_would_block()) return zcopy_ring_take(ring, &slot);
    const Wait wait(waiter_);
    await_oldest(wait);
    return zcopy_ring_take(ring, &slot);
  });
  return slot->index;
}

void PyRing::submit(PyIo& io, Events after) {
  call([&](zcopy_ring* ring) {
    const zcopy_status status = zcopy_ring_submit(ring, after.size(), after.data());
    if (status != ZCOPY_OK) return status;
    newest_ = io.slot->index;
    // A marker that is made later would also cover what others have put on a stream by then.
    io.in_flight = {};
    io.has_unmarked_step = true;
    if (waiter_.expects_ctrl_c() || io.is_on_stream) io.end_of_run();
    return status;
  });
}

size_t PyRing::collect() {
  const zcopy_slot* slot = nullptr;
  call([&](zcopy_ring* ring) {
    const Wait wait(waiter_);
    await_oldest(wait);
    const zcopy_status status = zcopy_ring_collect(ring, &slot);
    if (slot != nullptr) nb::inst_ptr<PyIo>(ios_[slot->index])->forget_run();
    return status;
  });
  return slot->index;
}

void PyRing::wait() {
  call([&](zcopy_ring* ring) {
    const Wait wait(waiter_);
    // With a callback, the wait for each further step comes after the call for the one before.
    const size_t steps = callback_.is_none() ? pending() : std::min<size_t>(pending(), 1);
    for (size_t i = 0; i < steps && wait.is_interruptible(); ++i) wait.until(end_of_pending(i));
    const Wait* outer = std::exchange(draining_, &wait);
    const zcopy_status status = zcopy_ring_wait(ring);
    draining_ = outer;
    return status;
  });
}

void PyRing::release() {
  if (!ring_) return;
  ring_.unused();
  for (const nb::object& io : ios_) nb::inst_ptr<PyIo>(io)->release();
  clear();
}

void define_ring(nb::module_& module) {
  nb::class_<PyRing>(module, "Ring", collectable<PyRing>())
      .def(nb::init<const Workspace&, size_t, nb::handle>(), nb::arg(), nb::arg(), nb::arg().none())
      .def("handle", &PyRing::handle)
      .def("ios", &PyRing::ios)
      .def("pending", &PyRing::pending)
      .def("end_of_oldest", &PyRing::event_to_await)
      .def("take", &PyRing::take)
      .def("collect", &PyRing::collect)
      .def("wait", &PyRing::wait)
      .def("release", &PyRing::release);
}

}  // namespace zcopy::python
