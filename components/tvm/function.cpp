#include "function.hpp"

#include <tvm/ffi/container/array.h>

#include <algorithm>

#include "bytecode.hpp"

namespace zcopy::tvm_plugin {
namespace {

std::string joined(const std::vector<std::string>& names) {
  std::string all;
  for (const std::string& name : names) all += (all.empty() ? "" : ", ") + name;
  return all;
}

}  // namespace

size_t HostArray::bytes() const {
  size_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || (count > 0 && static_cast<uint64_t>(extent) > SIZE_MAX / 128 / count))
      throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                  "the shape has a negative or huge extent; check it");
    count *= static_cast<size_t>(extent);
  }
  return ffi::GetDataSize(count, type);
}

bool HostArray::overlaps(const HostArray& other) const {
  const auto first = reinterpret_cast<uintptr_t>(ptr);
  const auto theirs = reinterpret_cast<uintptr_t>(other.ptr);
  return std::max(first, theirs) < std::min(first + bytes(), theirs + other.bytes());
}

BoundFunction::BoundFunction(const ffi::Module& executable, int device, const std::string& name)
    : executable_(executable), where_{kDLOpenCL, device} {
  const auto has_function = executable->GetFunction("has_function");
  if (!has_function) {
    throw Error(
        ZCOPY_ERROR_INVALID_ARGUMENT,
        "the module is not a Relax executable; pass what tvm.compile made of a Relax model");
  }
  if (!(*has_function)(name).cast<bool>()) {
    throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                "the executable has no function '" + name + "'; pass its name as `function`");
  }
  Device::at(device);
  allocations_ =
      result_allocations(executable->GetFunction("as_text").value()().cast<std::string>(), name);
  const ffi::Module machine = make_machine(executable, where_);
  machine_ = machine;
  function_ = machine->GetFunction(name).value();
  const ffi::Function name_of = machine->GetFunction("get_function_param_name").value();
  const int count = machine->GetFunction("get_function_arity").value()(name).cast<int>();
  for (int i = 0; i < count; ++i) input_names_.push_back(name_of(name, i).cast<std::string>());
}

int BoundFunction::input_index(const tvm::Model::Key& key) const {
  const auto* name = std::get_if<std::string>(&key);
  const auto index = name != nullptr ? std::ranges::find(input_names_, *name) - input_names_.begin()
                                     : std::get<int>(key);
  if (index >= 0 && index < std::ssize(input_names_)) return static_cast<int>(index);
  throw Error(ZCOPY_ERROR_UNKNOWN_NAME,
              "the model has no input " +
                  (name != nullptr ? "'" + *name + "'" : std::to_string(index)) +
                  "; its inputs are " + joined(input_names_));
}

int BoundFunction::input_for_weight(std::string name) const {
  auto found = std::ranges::find(input_names_, name);
  // TVM's importers make identifiers of the names.
  std::ranges::replace(name, '.', '_');
  if (found == input_names_.end()) found = std::ranges::find(input_names_, name);
  return found != input_names_.end() ? static_cast<int>(found - input_names_.begin()) : -1;
}

std::string BoundFunction::input_name(int index, bool is_bound) const {
  if (is_bound && !inputs_.contains(index)) {
    throw Error(ZCOPY_ERROR_UNKNOWN_NAME,
                "input '" + input_names_[index] + "' has no array; call set_input_zero_copy");
  }
  return "input " + std::to_string(index);
}

std::string BoundFunction::output_name(int index, bool is_bound) const {
  std::string name = "output " + std::to_string(index);
  if (is_bound && !outputs_.contains(index))
    throw Error(ZCOPY_ERROR_UNKNOWN_NAME, name + " has no array; call set_output_zero_copy");
  if (index < 0)
    throw Error(ZCOPY_ERROR_INVALID_ARGUMENT, "there is no " + name + "; count from 0");
  return name;
}

ffi::Any BoundFunction::on_device(const ffi::Any& value) const {
  if (const auto* tuple = value.as<ffi::ArrayObj>()) {
    ffi::Array<ffi::Any> fields;
    for (const ffi::Any& field : *tuple) fields.push_back(on_device(field));
    return fields;
  }
  const auto tensor = value.as<ffi::Tensor>();
  if (!tensor ||
      (tensor->device().device_type == kDLOpenCL && tensor->device().device_id == where_.device_id))
    return value;
  return clone(*tensor, where_);
}

void BoundFunction::set_input(int index, ffi::Any value) {
  plan_.reset();
  inputs_.erase(index);
  arguments_[index] = std::move(value);
}

void BoundFunction::bind_input(int index, const HostArray& array) {
  const ffi::Tensor tensor =
      bound_tensor(input_name(index, false), array.shape, array.type, where_);
  set_input(index, tensor);
  inputs_.emplace(index, Bound{array, tensor});
  copied_.clear();
}

void BoundFunction::bind_output(int index, const HostArray& array) {
  unbind_output(index);
  outputs_.emplace(index, Bound{array, bound_tensor(output_name(index, false), array.shape,
                                                    array.type, where_)});
  copied_.clear();
}

void BoundFunction::unbind_output(int index) {
  plan_.reset();
  outputs_.erase(index);
}

bool BoundFunction::overlaps_input(const Bound& output) const {
  return std::ranges::any_of(
      inputs_, [&](const auto& input) { return input.second.array.overlaps(output.array); });
}

std::map<int64_t, int> BoundFunction::direct_outputs() const {
  std::map<int64_t, int> direct;
  for (const auto& [index, output] : outputs_) {
    if (allocations_.contains(index) && !overlaps_input(output))
      direct.emplace(allocations_.at(index), index);
  }
  return direct;
}

void BoundFunction::prepare() {
  if (plan_) return;
  CallPlan plan;
  std::vector<std::string> missing;
  for (int i = 0; i < std::ssize(input_names_); ++i) {
    if (!arguments_.contains(i)) missing.push_back(input_names_[i]);
  }
  if (!missing.empty()) {
    throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                "no value is set for " + joined(missing) + "; call set_input_zero_copy");
  }
  for (const auto& [index, value] : arguments_) plan.arguments.push_back(value);
  for (const auto& [index, input] : inputs_) plan.bound.push_back(input.tensor);
  for (const auto& [index, output] : outputs_) {
    for (const auto& [earlier, tensor] : plan.outputs) {
      if (output.array.overlaps(outputs_.at(static_cast<int>(earlier)).array))
        throw Error(ZCOPY_ERROR_OVERLAP, "two outputs overlap; give each its own array");
    }
    plan.bound.push_back(output.tensor);
    plan.outputs.emplace(index, output.tensor);
    plan.overwrites_inputs |= overlaps_input(output);
  }
  for (const auto& [allocation, index] : direct_outputs())
    plan.by_allocation.emplace(allocation, outputs_.at(index).tensor);
  plan_ = std::move(plan);
}

std::vector<ffi::Any> BoundFunction::call(zcopy_io* io) {
  prepare();
  std::vector<ffi::Any> results = call_bound(io, where_, function_, plan_.value());
  copied_.clear();
  for (const auto& [index, output] : outputs_) {
    if (std::exchange(results[index], nullptr).cast<bool>()) copied_.insert(index);
  }
  return results;
}

const char* BoundFunction::why_copied(int output) const {
  const auto is_it = [&](const auto& direct) { return direct.second == output; };
  if (std::ranges::any_of(direct_outputs(), is_it) && !copied_.contains(output)) return nullptr;
  return "the result is made elsewhere and copied: it is an input, a constant, a texture or "
         "another result, its array overlaps an input, or the model branches";
}

ffi::Function BoundFunction::opencl_function(const char* name) const {
  const auto found = executable_->GetFunction(name, true);
  if (!found) {
    throw Error(ZCOPY_ERROR_UNSUPPORTED,
                "the model has no OpenCL kernels; compile it for the target 'opencl'");
  }
  Device::select(where_.device_id);
  return *found;
}

ffi::Bytes BoundFunction::program_binaries() const {
  return opencl_function("opencl.GetPreCompiledPrograms")().cast<ffi::Bytes>();
}

void BoundFunction::set_program_binaries(const ffi::Bytes& binaries) const {
  opencl_function("opencl.SetPreCompiledPrograms")(binaries);
}

}  // namespace zcopy::tvm_plugin
