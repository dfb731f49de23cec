// The `with` block of a run. As for a map, both ends are written here so that Ctrl-C cannot split
// them.
#include <algorithm>

#include "ring.hpp"

namespace zcopy::python {
namespace {

class PyRun {
 public:
  // `owner` is an io, or a ring whose next step this is.
  explicit PyRun(nb::handle owner) {
    if (nb::isinstance<PyRing>(owner)) {
      ring_ = nb::borrow(owner);
    } else if (nb::isinstance<PyIo>(owner)) {
      io_ = nb::borrow(owner);
    } else {
      throw nb::type_error("only an io or a ring makes a run");
    }
  }

  PyRun(const PyRun&) = delete;

  std::array<nb::handle, 2> references() const { return {io_, ring_}; }
  void clear() noexcept {
    close();
    io_.reset();
    ring_.reset();
  }

  void begin_after(uintptr_t event) { before_.push_back(retained(from_int<cl_event>(event))); }

  void enter() {
    if (ring_) {
      auto& ring = nb::cast<PyRing&>(ring_);
      const size_t index = ring.take();
      io_ = ring.ios()[index];
    }
    if (!io().prepare.is_none()) io().prepare(io_);
    const std::vector<cl_event> before = handles_of(before_);
    io().io.alone_without_gil([&](const Io& io) {
      const Events events(before);
      check(zcopy_io_begin_after(io.get(), events.size(), events.data()));
    });
    is_open_ = true;
  }

  // Calls `step(self)` inside a run that tuning has begun, and will end.
  void call_in_open_run(nb::handle self, nb::handle step) {
    const Closing closing(this);
    is_open_ = true;
    step(self);
    const std::vector<Event> after = std::exchange(after_, {});
    const GilReleased unlocked;
    for (const Event& event : after) event.wait();
  }

  PyIo& open_io() const {
    if (!is_open_)
      throw Error(ZCOPY_ERROR_NOT_IN_RUN, "the run is not open; use `with io.run() as run`");
    return io();
  }

  // Destroying it right after the launch would delay the run's end, and a CPU's driver is much
  // slower once its threads have had time to fall asleep. So the run keeps it.
  nb::object mem(nb::handle name) {
    nb::object object = open_io().lend(name_of(name), false);
    auto* const place = std::ranges::find_if_not(lent_, &nb::object::is_valid);
    if (place != lent_.end()) *place = object;
    return object;
  }

  bool is_open() const { return is_open_; }

  void end_after(uintptr_t event) {
    open_io();
    after_.push_back(retained(from_int<cl_event>(event)));
  }

  nb::object ring() const { return ring_ ? ring_ : nb::none(); }

  // For a ring, that makes no step.
  void end_without_waiting() {
    open_io();
    const Closing closing(this);
    const std::vector<cl_event> after = handles_of(after_);
    io().io.alone_without_gil([&](const Io& io) { leave_in_flight(io, after); });
  }

  Event end_async() {
    if (ring_) {
      throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                  "a ring ends its runs itself; leave the `with` block");
    }
    end_without_waiting();
    return retained(io().in_flight.get());
  }

  // Whether the run can be ended without blocking, and be waited for afterwards, at no loss. The
  // failure of another event might not show in the run's own. On a GPU, staged memory comes back
  // fastest by a blocking end, and the driver may block to copy it anyway.
  bool can_end_before_waiting() const {
    if (!before_.empty() || !after_.empty()) return false;
    return io().waiter.is_cpu() || !io().has_staged_name();
  }

  // What a blocking end would wait for. The last is for the queue's work so far.
  std::vector<Event> work() const {
    std::vector<Event> events;
    for (const Event& event : before_) events.push_back(retained(event.get()));
    for (const Event& event : after_) events.push_back(retained(event.get()));
    events.push_back(marker_on(open_io().queue));
    return events;
  }

  // `type` is that of the block's exception, or None.
  void exit(nb::handle type) {
    if (!is_open_) return;
    const Closing closing(this);
    // Refusing would leave the run open for good.
    io().io.wait_until_alone();
    const std::vector<cl_event> after = handles_of(after_);
    if (ring_ && type.is_none()) return nb::cast<PyRing&>(ring_).submit(io(), after);
    io().io.get();  // Throws if the io has been released.
    if (type.is(PyExc_KeyboardInterrupt))
      return io().io.without_gil([&](const Io& io) { leave_in_flight(io, after); });
    const Wait wait(io().waiter);
    if (!wait.is_interruptible()) {
      io().io.without_gil([&](const Io& io) { end_blocking(io, after); });
    } else if (can_end_before_waiting()) {
      io().io.without_gil([&](Io& io) { end_and_then_wait(io, wait); });
    } else {
      const std::vector<Event> events = work();
      io().io.without_gil([&](const Io& io) { wait_and_then_end(io, wait, events, after); });
    }
    io().forget_run();
  }

 private:
  struct Close {
    void operator()(PyRun* run) const noexcept { run->close(); }
  };
  using Closing = std::unique_ptr<PyRun, Close>;

  static std::vector<cl_event> handles_of(const std::vector<Event>& events) {
    std::vector<cl_event> handles;
    handles.reserve(events.size());
    for (const Event& event : events) handles.push_back(event.get());
    return handles;
  }

  PyIo& io() const { return *nb::inst_ptr<PyIo>(io_); }

  static void end_blocking(const Io& io, Events after) {
    check(zcopy_io_end_after(io.get(), after.size(), after.data()));
  }

  void leave_in_flight(const Io& own, Events after) const {
    io().in_flight = Event(
        detail::result_of<cl_event>(zcopy_io_end_async, own.get(), after.size(), after.data()));
  }

  void end_and_then_wait(Io& own, const Wait& wait) const {
    leave_in_flight(own, {});
    wait.until(io().in_flight.get());
    own.wait();
  }

  void wait_and_then_end(const Io& own, const Wait& wait, const std::vector<Event>& events,
                         Events after) const {
    try {
      for (const Event& event : events) {
        wait.until(event.get());
        // Some drivers never start what comes after such an event.
        if (has_failed(event.get())) break;
      }
    } catch (const nb::python_error&) {
      leave_in_flight(own, after);
      throw;
    }
    end_blocking(own, after);
  }

  void close() noexcept {
    is_open_ = false;
    before_.clear();
    after_.clear();
    for (nb::object& object : lent_) object.reset();
  }

  nb::object io_;
  nb::object ring_;
  std::vector<Event> before_;
  std::vector<Event> after_;
  std::array<nb::object, 8> lent_;  // Only a step with few arguments is short enough to gain.
  bool is_open_ = false;
};

// `type` is the package's subclass. Calling that would take twice as long.
nb::object make_run(nb::handle type, nb::handle owner) {
  nb::object run = nb::inst_alloc(type);
  new (nb::inst_ptr<PyRun>(run)) PyRun(owner);
  nb::inst_mark_ready(run);
  return run;
}

}  // namespace

void define_run(nb::module_& module) {
  module.def("make_run", make_run);
  using Self = nb::pointer_and_handle<PyRun>;
  const auto any = nb::arg().none();
  nb::class_<PyRun>(module, "Run", collectable<PyRun>())
      .def("__enter__",
           [](Self self) {
             self.p->enter();
             return nb::borrow(self.h);
           })
      .def(
          "__exit__",
          [](PyRun& self, nb::handle type, nb::handle /*value*/, nb::handle /*traceback*/) {
            self.exit(type);
          },
          any, any, any)
      .def_prop_ro("_io", [](const PyRun& self) { return nb::find(self.open_io()); })
      .def_prop_ro("_is_open", &PyRun::is_open)
      .def("_call_in_open_run",
           [](Self self, nb::handle step) { self.p->call_in_open_run(self.h, step); })
      .def("__getitem__", &PyRun::mem, nb::arg("name").none(),
           "A name's argument for kernels, until the run ends. An empty array's is None.")
      .def(
          "_rows",
          [](const PyRun& self, nb::handle name) {
            return self.open_io().lend_rows(name_of(name));
          },
          any)
      .def(
          "_mem_address",
          [](const PyRun& self, nb::handle name) {
            return self.open_io().lend_address(name_of(name));
          },
          any)
      .def("_begin_after", &PyRun::begin_after)
      .def("_end_after", &PyRun::end_after)
      .def("_can_end_before_waiting", &PyRun::can_end_before_waiting)
      .def("_work", &PyRun::work)
      .def_prop_ro("_ring", &PyRun::ring)
      .def("_leave_in_flight", &PyRun::end_without_waiting)
      .def("_end_async", &PyRun::end_async);
}

}  // namespace zcopy::python
