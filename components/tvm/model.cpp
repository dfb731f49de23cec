// zcopy::tvm::Model.
#include <filesystem>

#include "function.hpp"

namespace zcopy::tvm {

namespace ffi = ::tvm::ffi;

namespace {

// The memory behind a native pointer is a mapped buffer, but the user has never seen that map.
void check_bound(zcopy_status status) {
  if (status == ZCOPY_ERROR_MAPPED)
    throw Error(status, "the array is a tensor's native pointer; pass that tensor to set_input");
  check(status);
}

}  // namespace

struct Model::State {
  // It keeps the arrays' owners, so it comes first, and goes after the io.
  tvm_plugin::BoundFunction function;
  int device;
  Io io;
  std::shared_ptr<ffi::Module> loaded{};
};

Model::Model(const ffi::Module& executable, int device, const std::string& function)
    : state_(new State{{executable, device, function}, device, Io(workspace(device))}) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

Model Model::load(const std::string& path, int device, const std::string& function) {
  if (!std::filesystem::is_regular_file(path)) {
    throw Error(ZCOPY_ERROR_FILE,
                "'" + path + "' is not a file; name the library that export_library wrote");
  }
  // A library has one global pointer to its module, which a second load would take over.
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::string, std::weak_ptr<ffi::Module>>;
  const std::string name = std::filesystem::canonical(path).string();
  const std::scoped_lock lock(mutex);
  std::shared_ptr<ffi::Module> module = loaded[name].lock();
  if (!module)
    loaded[name] = module = std::make_shared<ffi::Module>(ffi::Module::LoadFromFile(name));
  Model model(*module, device, function);
  model.state_->loaded = std::move(module);
  return model;
}

const std::vector<std::string>& Model::input_names() const {
  return state_->function.input_names();
}

void Model::set_input(const Key& key, const ffi::Any& value) {
  auto& [function, device, io, loaded] = *state_;
  const int index = function.input_index(key);
  ffi::Any argument = function.on_device(value);
  if (function.has_array(index)) io.unbind(function.input_name(index, true).c_str());
  function.set_input(index, std::move(argument));
}

void Model::set_input_zero_copy(const Key& key, const void* ptr, const ffi::Shape& shape,
                                DLDataType type, std::shared_ptr<const void> owner) {
  auto& [function, device, io, loaded] = *state_;
  const int index = function.input_index(key);
  const tvm_plugin::HostArray array{ptr, shape, type, std::move(owner)};
  check_bound(
      zcopy_set_input(io.get(), function.input_name(index, false).c_str(), ptr, array.bytes()));
  function.bind_input(index, array);
}

void Model::set_output_zero_copy(int index, void* ptr, const ffi::Shape& shape, DLDataType type,
                                 std::shared_ptr<const void> owner) {
  auto& [function, device, io, loaded] = *state_;
  const tvm_plugin::HostArray array{ptr, shape, type, std::move(owner)};
  check_bound(
      zcopy_set_output(io.get(), function.output_name(index, false).c_str(), ptr, array.bytes()));
  function.bind_output(index, array);
}

void Model::unbind_output(int index) {
  state_->io.unbind(state_->function.output_name(index, true).c_str());
  state_->function.unbind_output(index);
}

void Model::set_weights(const Weights& weights) {
  const auto kept = std::make_shared<Weights>(weights);
  std::map<int, ffi::Tensor> found;
  for (const Weight& weight : weights) {
    const int index = state_->function.input_for_weight(weight.name);
    if (index < 0 || (found.contains(index) && weight.name != input_names()[index])) continue;
    found.insert_or_assign(index,
                           as_tensor(weight.buffer, ffi::Shape(weight.shape),
                                     tvm_plugin::type_named(weight.type), state_->device, kept));
  }
  if (found.empty()) {
    throw Error(ZCOPY_ERROR_UNKNOWN_NAME,
                "no input has a tensor's name; compile the model with its parameters as inputs");
  }
  for (const auto& [index, tensor] : found) set_input(index, tensor);
}

std::vector<ffi::Any> Model::run() {
  Launch launched = launch();
  launched.run.end();
  return std::move(launched.results);
}

Model::Launch Model::launch() {
  state_->function.prepare();
  Run open = state_->io.begin();
  return {state_->function.call(state_->io.get()), std::move(open)};
}

void Model::wait() { state_->io.wait(); }

Tuning Model::tune(const zcopy_tune_options& options, const std::function<void()>& before_launch) {
  state_->function.prepare();
  const auto step = [&](const Run& /*run*/) {
    if (before_launch) before_launch();
    state_->function.call(state_->io.get());
  };
  return state_->io.tune(step, options);
}

void Model::set_placements(const Placements& placements) { state_->io.set_placements(placements); }

Placement Model::input_placement(const Key& key) {
  auto& [function, device, io, loaded] = *state_;
  return io.placement(function.input_name(function.input_index(key), true).c_str());
}

Placement Model::output_placement(int index) {
  auto& [function, device, io, loaded] = *state_;
  const Placement placement = io.placement(function.output_name(index, true).c_str());
  const char* reason = function.why_copied(index);
  return reason != nullptr ? Placement{ZCOPY_STAGED, reason} : placement;
}

std::string Model::program_binaries() const { return state_->function.program_binaries(); }

void Model::set_program_binaries(const std::string& binaries) {
  state_->function.set_program_binaries(ffi::Bytes(binaries));
}

}  // namespace zcopy::tvm
