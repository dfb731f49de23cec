// The global functions through which the Python package reaches this library.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/reflection/registry.h>

#include <optional>

#include "device.hpp"

namespace zcopy::tvm_plugin {
namespace {

// Python raises the kind "zcopy" as a zcopy.Error.
template <class Call>
ffi::Function for_python(Call call) {
  return ffi::Function::FromPacked(
      [typed = ffi::Function::FromTyped(std::move(call))](ffi::PackedArgs given, ffi::Any* result) {
        try {
          typed.CallPacked(given, result);
        } catch (const Error& error) {
          throw ffi::Error("zcopy",
                           std::string(zcopy_status_name(error.status())) + ' ' +
                               std::to_string(error.opencl_error()) + ' ' + error.what(),
                           "");
        }
      });
}

// A Model, and what must last from one of Python's calls to the next. Ctrl-C can arrive between any
// two of them, so each leaves this whole, and Python asks for the state instead of keeping a copy.
class PythonModel {
 public:
  PythonModel(tvm::Model model, int device) : model_(std::move(model)), device_(device) {}

  tvm::Model& model() {
    if (!model_) throw Error(ZCOPY_ERROR_RELEASED, "the model has been released; make a new one");
    return *model_;
  }

  // Python keeps the arrays, where its collector can see them, under an id for each. The model gets
  // that id as the array's owner, so an array is bound for as long as its id is alive.
  std::shared_ptr<const void> owner_for(int64_t id) {
    auto owner = std::make_shared<int64_t>(id);
    owners_.push_back(owner);
    return owner;
  }
  ffi::Shape bound_ids() {
    std::erase_if(owners_, [](const auto& owner) { return owner.expired(); });
    std::vector<int64_t> ids;
    ids.reserve(owners_.size());
    for (const auto& owner : owners_) ids.push_back(*owner.lock());
    return ids;
  }

  ffi::Array<ffi::Any> launch() {
    tvm::Model::Launch launched = model().launch();
    const Device& device = Device::at(device_);
    event_ = device.stream(nullptr).join();
    check_cl(clFlush(device.workspace().queue()), "clFlush");
    run_ = std::move(launched.run);
    return launched.results;
  }

  // What to wait for so that finish() is quick. It is zero once that has been called.
  int64_t event() const { return reinterpret_cast<intptr_t>(event_.get()); }

  // Leaves an open run in flight.
  void end_async() {
    if (std::optional<Run> run = std::exchange(run_, std::nullopt)) event_ = run->end_async();
  }

  // Blocks until the arrays are the host's, whether the run is open or in flight.
  void finish() {
    const Event event = std::move(event_);
    if (std::optional<Run> run = std::exchange(run_, std::nullopt)) {
      run->end();
    } else {
      model().wait();
    }
    event.wait();
  }

  void release() {
    run_.reset();
    model_.reset();
  }

 private:
  std::optional<tvm::Model> model_;
  int device_;
  std::vector<std::weak_ptr<int64_t>> owners_;
  std::optional<Run> run_;  // It comes after the model, so that it goes first.
  Event event_;
};

tvm::Model::Key key_of(ffi::AnyView key) {
  if (const auto name = key.try_cast<std::string>()) return *name;
  return key.cast<int>();
}

// Texts go as bytes, since the library may cut a long one inside a character.
ffi::Array<ffi::Any> fields_of(const Placement& placement) {
  return {ffi::String(zcopy_placement_name(placement.placement)), ffi::Bytes(placement.reason)};
}

ffi::Array<ffi::Any> fields_of(const Trial& trial) {
  ffi::Array<ffi::Array<ffi::String>> placements;
  for (const auto& [name, placement] : trial.placements)
    placements.push_back({name, zcopy_placement_name(placement)});
  return {placements, trial.microseconds, static_cast<int64_t>(trial.runs),
          ffi::Bytes(trial.failure)};
}

// Gives the trial that was kept, and then all trials.
ffi::Array<ffi::Any> tune_until_signal(tvm::Model& model, int64_t max_milliseconds) {
  TuneOptions options;
  options.max_milliseconds = static_cast<size_t>(max_milliseconds);
  // Once a signal's handler has raised, Python holds that exception, and every later run fails.
  bool is_interrupted = false;
  const auto check_signals = [&] {
    if (!is_interrupted) is_interrupted = TVMFFIEnvCheckSignals() != 0;
    if (is_interrupted) throw ffi::EnvErrorAlreadySet();
  };
  ffi::Array<ffi::Any> trials;
  try {
    const Tuning tuning = model.tune(options, check_signals);
    trials.push_back(fields_of(tuning));
    for (const Trial& trial : tuning.trials) trials.push_back(fields_of(trial));
  } catch (...) {
    if (!is_interrupted) throw;
  }
  check_signals();
  return trials;
}

using Methods = ffi::Map<ffi::String, ffi::Function>;

Methods model_methods(const ffi::Module& executable, int device, const std::string& function) {
  const auto self = std::make_shared<PythonModel>(tvm::Model(executable, device, function), device);
  Methods methods;
  const auto add = [&](const char* method, auto call) { methods.Set(method, for_python(call)); };
  add("input_names", [self] {
    ffi::Array<ffi::String> names;
    for (const std::string& input : self->model().input_names()) names.push_back(input);
    return names;
  });
  add("set_input", [self](ffi::AnyView key, const ffi::Any& value) {
    self->model().set_input(key_of(key), value);
  });
  add("bind_input",
      [self](ffi::AnyView key, void* ptr, const ffi::Shape& shape, DLDataType type, int64_t id) {
        self->model().set_input_zero_copy(key_of(key), ptr, shape, type, self->owner_for(id));
      });
  add("bind_output",
      [self](int index, void* ptr, const ffi::Shape& shape, DLDataType type, int64_t id) {
        self->model().set_output_zero_copy(index, ptr, shape, type, self->owner_for(id));
      });
  add("unbind_output", [self](int index) { self->model().unbind_output(index); });
  add("bound_ids", [self] { return self->bound_ids(); });
  add("set_weights",
      [self](void* weights) { self->model().set_weights(*static_cast<const Weights*>(weights)); });
  add("launch", [self] { return self->launch(); });
  add("event", [self] { return self->event(); });
  add("end_async", [self] { self->end_async(); });
  add("finish", [self] { self->finish(); });
  add("release", [self] { self->release(); });
  add("tune",
      [self](int64_t milliseconds) { return tune_until_signal(self->model(), milliseconds); });
  add("set_placements", [self](const ffi::Map<ffi::String, int>& codes) {
    Placements placements;
    for (const auto& [name, code] : codes) placements[name] = static_cast<zcopy_placement>(code);
    self->model().set_placements(placements);
  });
  add("input_placement",
      [self](ffi::AnyView key) { return fields_of(self->model().input_placement(key_of(key))); });
  add("output_placement",
      [self](int index) { return fields_of(self->model().output_placement(index)); });
  add("program_binaries", [self] { return ffi::Bytes(self->model().program_binaries()); });
  add("set_program_binaries",
      [self](const ffi::Bytes& bytes) { self->model().set_program_binaries(bytes); });
  return methods;
}

int64_t workspace_address(int device) {
  return reinterpret_cast<intptr_t>(tvm::workspace(device).get());
}

void open_on_handle(int device, void* workspace) {
  open_on(device, static_cast<zcopy_workspace*>(workspace));
}

ffi::Tensor tensor_of_handle(void* handle, const ffi::Shape& shape, const std::string& type,
                             int device, const ffi::Any& owner) {
  Buffer borrowed(static_cast<zcopy_buffer*>(handle));
  const std::shared_ptr<void> give_back(nullptr, [&](void*) { borrowed.detach(); });
  return tvm::as_tensor(borrowed, shape, type_named(type), device,
                        std::make_shared<ffi::Any>(owner));
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::Function::SetGlobal("zcopy.model", for_python(model_methods));
  ffi::Function::SetGlobal("zcopy.workspace_address", for_python(workspace_address));
  ffi::Function::SetGlobal("zcopy.set_workspace", for_python(open_on_handle));
  ffi::Function::SetGlobal("zcopy.as_tensor", for_python(tensor_of_handle));
}

}  // namespace zcopy::tvm_plugin
