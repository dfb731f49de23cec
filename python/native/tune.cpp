// Tuning an io with a step that is written in Python.
#include "io.hpp"

namespace zcopy::python {
namespace {

// A step's exception, with a short text for the report in place of the traceback.
struct StepFailure : std::runtime_error {
  explicit StepFailure(const nb::python_error& error)
      : std::runtime_error(nb::repr(error.value()).c_str()), raised(std::current_exception()) {}
  std::exception_ptr raised;
};

nb::tuple tuple_of_trial(const Trial& trial) {
  nb::dict placements;
  for (const auto& [name, placement] : trial.placements)
    placements[name.c_str()] = zcopy_placement_name(placement);
  return nb::make_tuple(placements, trial.microseconds, trial.runs, text_of(trial.failure.c_str()));
}

// Gives the trial that was kept, and then all trials.
nb::list tune(PyIo& python_io, nb::handle step, size_t max_milliseconds) {
  Shared<Io>& shared = python_io.io;
  // Ctrl-C and sys.exit fail every later step too, which ends the tuning.
  std::exception_ptr stop;
  const auto call_step = [&](const Run& /*run*/) {
    if (stop) std::rethrow_exception(stop);
    const GilHeld locked;
    const Shared<Io>::CalledBack called_back(shared);
    try {
      step();
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_Exception)) throw StepFailure(error);
      stop = std::current_exception();
      throw;
    }
  };
  TuneOptions options;
  options.max_milliseconds = max_milliseconds;
  try {
    const Tuning tuning = python_io.after_run([&](Io& io) { return io.tune(call_step, options); });
    nb::list trials;
    trials.append(tuple_of_trial(tuning));
    for (const Trial& trial : tuning.trials) trials.append(tuple_of_trial(trial));
    return trials;
  } catch (const StepFailure& failure) {
    std::rethrow_exception(failure.raised);
  }
}

}  // namespace

void define_tune(nb::module_& module) {
  module.def("tune", tune);
  module.def("set_placement", [](PyIo& python_io, const char* name, unsigned placement) {
    python_io.after_run([&](const Io& io) {
      check(zcopy_io_set_placement(io.get(), name, static_cast<zcopy_placement>(placement)));
    });
  });
}

}  // namespace zcopy::python
