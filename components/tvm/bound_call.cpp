#include "bound_call.hpp"

#include <tvm/ffi/container/array.h>
#include <tvm/runtime/device_api.h>

#include <algorithm>
#include <set>

namespace zcopy::tvm_plugin {
namespace {

const ffi::Tensor* find(const Tensors& tensors, int64_t key) {
  const auto found = tensors.find(key);
  return found != tensors.end() ? &found->second : nullptr;
}

// One call's bound tensors, which are usable for as long as this lives.
class Call {
 public:
  Call(zcopy_io* io, const CallPlan& plan) : by_allocation_(plan.by_allocation), outer_(innermost) {
    for (const ffi::Tensor& tensor : plan.bound) {
      Allocation& allocation = allocation_of(tensor);
      lent_.emplace_back(&allocation, nullptr);
      check(zcopy_io_buffer(io, allocation.bound_name.c_str(), &lent_.back().second));
    }
    const Lock lock(state_mutex());
    for (const auto& [allocation, buffer] : lent_) allocation->lent = buffer;
    innermost = this;
  }
  Call(const Call&) = delete;
  ~Call() {
    innermost = outer_;
    const Lock lock(state_mutex());
    for (const auto& [allocation, buffer] : lent_) allocation->lent = nullptr;
  }

  bool is_bound(const ffi::Tensor& tensor) const {
    return std::ranges::any_of(lent_,
                               [&](const auto& lent) { return lent.first == tensor.data_ptr(); });
  }

  // Gives the tensor to use for the machine's next allocation.
  static ffi::Tensor substitute(const ffi::Tensor& allocated) {
    if (innermost == nullptr) return allocated;
    const ffi::Tensor* output = find(innermost->by_allocation_, innermost->allocations_++);
    if (output == nullptr || ffi::GetDataSize(*output) != ffi::GetDataSize(allocated) ||
        allocated.device().device_type != kDLOpenCL ||
        allocated.device().device_id != output->device().device_id ||
        allocation_of(allocated).texture) {
      return allocated;
    }
    return tensor_over(output->data_ptr(), std::make_shared<ffi::Tensor>(*output),
                       allocated.shape(), allocated.dtype(), allocated.device());
  }

 private:
  static inline thread_local Call* innermost = nullptr;

  const Tensors& by_allocation_;
  int64_t allocations_ = 0;
  std::vector<std::pair<Allocation*, zcopy_buffer*>> lent_;
  Call* outer_;
};

void copy(const ffi::Tensor& to, const ffi::Tensor& from) {
  ::tvm::runtime::DeviceAPI::Get(to.device())
      ->CopyDataFromTo(const_cast<DLTensor*>(from.GetDLTensorPtr()),
                       const_cast<DLTensor*>(to.GetDLTensorPtr()), nullptr);
}

void flatten(const ffi::Any& value, std::vector<ffi::Any>& flat) {
  if (const auto* tuple = value.as<ffi::ArrayObj>()) {
    for (const ffi::Any& field : *tuple) flatten(field, flat);
  } else {
    flat.push_back(value);
  }
}

void check_fits(int64_t index, const ffi::Tensor& output, const std::vector<ffi::Any>& results) {
  if (static_cast<size_t>(index) >= results.size() || !results[index].as<ffi::Tensor>()) {
    TVM_FFI_THROW(IndexError) << "output " << index << " is not a tensor among the model's "
                              << results.size() << " results; bind another index";
  }
  const auto result = results[index].cast<ffi::Tensor>();
  if (!std::ranges::equal(result.shape(), output.shape()) || result.dtype() != output.dtype()) {
    TVM_FFI_THROW(ValueError) << "output " << index << " is " << result.dtype() << " of shape "
                              << ffi::Shape(result.shape()) << ", but its array is "
                              << output.dtype() << " of shape " << ffi::Shape(output.shape())
                              << "; bind an array that matches";
  }
}

std::vector<ffi::Any> deliver(const Call& call, const ffi::Any& returned, const Tensors& outputs,
                              bool overwrites_inputs) {
  std::vector<ffi::Any> results;
  flatten(returned, results);
  for (const auto& [index, output] : outputs) check_fits(index, output, results);
  std::set<const void*> overwritten;
  for (const auto& [index, output] : outputs) {
    const void* found = results[index].cast<ffi::Tensor>().data_ptr();
    if (found != output.data_ptr()) overwritten.insert(output.data_ptr());
  }
  // A result that lies in bound memory must be saved if it outlives the run, or may be overwritten.
  for (size_t i = 0; i < results.size(); ++i) {
    const auto tensor = results[i].as<ffi::Tensor>();
    const ffi::Tensor* output = find(outputs, static_cast<int64_t>(i));
    if (!tensor || !call.is_bound(*tensor)) continue;
    if (output != nullptr && tensor->data_ptr() == output->data_ptr()) continue;
    if (output == nullptr || overwrites_inputs || overwritten.contains(tensor->data_ptr())) {
      results[i] = clone(*tensor, tensor->device());
    }
  }
  for (const auto& [index, output] : outputs) {
    const auto tensor = results[index].cast<ffi::Tensor>();
    const bool elsewhere = tensor.data_ptr() != output.data_ptr();
    if (elsewhere) copy(output, tensor);
    results[index] = elsewhere;
  }
  return results;
}

}  // namespace

ffi::Module make_machine(const ffi::Module& executable, DLDevice where) {
  constexpr const char* kName = "vm.builtin.alloc_tensor";
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const ffi::Function original = ffi::Function::GetGlobalRequired(kName);
  const auto stand_in = [original](ffi::PackedArgs arguments, ffi::Any* result) {
    original.CallPacked(arguments, result);
    *result = Call::substitute(result->cast<ffi::Tensor>());
  };
  // A machine looks its built-in functions up once, so only this one gets the stand-in.
  ffi::Function::SetGlobal(kName, ffi::Function::FromPacked(stand_in), true);
  const std::shared_ptr<void> restore(
      nullptr, [&](void*) { ffi::Function::SetGlobal(kName, original, true); });
  auto machine = executable->GetFunction("vm_load_executable").value()().cast<ffi::Module>();
  // A model with textures has a virtual device for each scope. The CPU comes last, for shapes.
  const auto constants = executable->GetFunction("stats").value()().cast<std::string>();
  constexpr int kPooled = 2;
  std::vector<ffi::AnyView> devices;
  for (int left = constants.find("global.texture") != std::string::npos ? 8 : 1; left > 0; --left)
    devices.insert(devices.end(), {int{kDLOpenCL}, where.device_id, kPooled});
  devices.insert(devices.end(), {int{kDLCPU}, 0, kPooled});
  ffi::Any ignored;
  machine->GetFunction("vm_initialization")
      .value()
      .CallPacked(devices.data(), static_cast<int32_t>(devices.size()), &ignored);
  return machine;
}

ffi::Tensor bound_tensor(const std::string& name, const ffi::Shape& shape, DLDataType dtype,
                         DLDevice where) {
  Allocation* allocation = Allocation::make(Device::at(where.device_id), nullptr);
  allocation->bound_name = name;
  return tensor_over(allocation, {allocation, Allocation::free}, shape, dtype, where);
}

ffi::Tensor clone(const ffi::Tensor& tensor, DLDevice where) {
  if (const DLDeviceType type = tensor.device().device_type; type != kDLCPU && type != kDLOpenCL)
    TVM_FFI_THROW(ValueError) << "the tensor is on another kind of device; copy it to the CPU";
  void* data = ::tvm::runtime::DeviceAPI::Get(where)->AllocDataSpace(
      where, tensor.ndim(), tensor.shape().data(), tensor.dtype());
  ffi::Tensor made =
      tensor_over(data, {data, Allocation::free}, tensor.shape(), tensor.dtype(), where);
  copy(made, tensor);
  return made;
}

std::vector<ffi::Any> call_bound(zcopy_io* io, DLDevice where, const ffi::Function& function,
                                 const CallPlan& plan) {
  Device& device = Device::at(where.device_id);
  const Call call(io, plan);

  // The run is on the workspace's queue, and the kernels are on the thread's stream.
  const Stream& home = device.stream(nullptr);
  const Stream& stream = device.current_stream();
  if (&stream != &home) stream.join(home.join());
  try {
    ffi::Any returned;
    function.CallPacked(plan.arguments.data(), static_cast<int32_t>(plan.arguments.size()),
                        &returned);
    std::vector<ffi::Any> results = deliver(call, returned, plan.outputs, plan.overwrites_inputs);
    device.return_to_host(stream);
    if (&stream != &home) home.join(stream.join());
    return results;
  } catch (...) {
    detail::ignore(zcopy_stream_wait(stream.get()));
    throw;
  }
}

}  // namespace zcopy::tvm_plugin
