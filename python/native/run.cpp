// The `with` block of a run. As for a map, both ends are written here so that Ctrl-C cannot split
// them.
#include "native.hpp"

namespace zcopy::python {
namespace {

class PyRun {
 public:
  // With a list for `steps`, the block ends without waiting, and appends a list to it: the failure
  // so far, if any, and the events to check. `prepare` is None, or is called before the run begins.
  PyRun(nb::handle io, nb::handle prepare, nb::handle steps)
      : kept_(nb::borrow(io)), prepare_(nb::borrow(prepare)), steps_(nb::borrow(steps)) {}

  std::array<nb::handle, 3> references() const { return {kept_, prepare_, steps_}; }
  void clear() noexcept {
    close();
    kept_ = prepare_ = steps_ = nb::none();
  }

  void enter() {
    if (!prepare_.is_none()) prepare_();
    io_of(kept_).alone_without_gil([](const Io& io) { check(zcopy_io_begin(io.get())); });
    is_open_ = true;
  }

  // Calls `step(self)` inside a run that tuning has begun, and will end.
  void call_in_open_run(nb::handle self, nb::handle step) {
    const Closing closing(this);
    is_open_ = true;
    step(self);
    const std::vector<cl_event> after = after_;
    const nb::gil_scoped_release unlocked;
    for (cl_event event : after) {
      clRetainEvent(event);
      Event(event).wait();
    }
  }

  void require_open() const {
    if (!is_open_)
      throw Error(ZCOPY_ERROR_NOT_IN_RUN, "the run is not open; use `with io.run() as run`");
  }

  nb::object lend(uintptr_t mem) {
    nb::object object = pyopencl_object_of(from_int<cl_mem>(mem));
    if (!object.is_none()) loans_of(kept_).push_back(object);
    return object;
  }

  void wait_for(nb::handle event, uintptr_t handle) {
    require_open();
    events_.push_back(nb::borrow(event));
    after_.push_back(from_int<cl_event>(handle));
  }

  nb::object end_async() {
    require_open();
    const Closing closing(this);
    cl_event done = nullptr;
    io_of(kept_).alone_without_gil([&](const Io& io) {
      const Events after(after_);
      check(zcopy_io_end_async(io.get(), after.size(), after.data(), &done));
    });
    static nb::handle make;
    if (!make)
      make =
          nb::object(nb::module_::import_("pyopencl").attr("Event").attr("from_int_ptr")).release();
    return make(to_int(done), false);
  }

  void exit(const nb::args& raised) {
    if (!is_open_) return;
    if (!steps_.is_none() && (raised.empty() || raised[0].is_none())) return submit();
    const Closing closing(this);
    io_of(kept_).alone_without_gil([&](const Io& io) {
      const Events after(after_);
      check(zcopy_io_end_after(io.get(), after.size(), after.data()));
    });
  }

 private:
  struct Close {
    void operator()(PyRun* run) const noexcept { run->close(); }
  };
  using Closing = std::unique_ptr<PyRun, Close>;

  void submit() {
    nb::list step;
    for (const nb::object& event : events_) step.append(event);
    steps_.attr("append")(step);
    try {
      step.append(end_async());
    } catch (const Error& error) {
      step.insert(0, python_error_of(error));
    }
  }

  void close() noexcept {
    if (std::exchange(is_open_, false)) end_loans(loans_of(kept_));
    after_.clear();
    events_.clear();
  }

  nb::object kept_;
  nb::object prepare_;
  nb::object steps_;
  std::vector<nb::object> events_;
  std::vector<cl_event> after_;
  bool is_open_ = false;
};

}  // namespace

void define_run(nb::module_& module) {
  nb::class_<PyRun>(module, "Run", collectable<PyRun>())
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("__enter__",
           [](nb::pointer_and_handle<PyRun> self) {
             self.p->enter();
             return nb::borrow(self.h);
           })
      .def("__exit__", &PyRun::exit)
      .def_prop_ro("_io",
                   [](const PyRun& self) {
                     self.require_open();
                     return nb::borrow(self.references()[0]);
                   })
      .def("_call_in_open_run", [](nb::pointer_and_handle<PyRun> self,
                                   nb::handle step) { self.p->call_in_open_run(self.h, step); })
      .def("_lend", &PyRun::lend)
      .def("_wait_for", &PyRun::wait_for)
      .def("_end_async", &PyRun::end_async);
}

}  // namespace zcopy::python
