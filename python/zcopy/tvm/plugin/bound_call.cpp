// Calls a Relax function on the inputs and outputs of a zcopy_io, inside a run.
//
// Relax functions allocate their own results. So a model's virtual machine is made with a stand-in
// for vm.builtin.alloc_tensor, which hands out the bound output for the allocations that the
// bytecode shows to become results.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/reflection/registry.h>
#include <tvm/runtime/device_api.h>

#include <set>

#include "device.hpp"

namespace zcopy::tvm_plugin {
namespace {

using Tensors = ffi::Map<int64_t, ffi::Tensor>;

// One call's bound tensors, which are usable for as long as this lives.
class Call {
 public:
  Call(zcopy_io* io, const ffi::Array<ffi::Tensor>& bound, Tensors by_allocation)
      : by_allocation_(std::move(by_allocation)), outer_(innermost) {
    for (const ffi::Tensor& tensor : bound) {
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
    const auto output = innermost->by_allocation_.Get(innermost->allocations_++);
    if (!output || ffi::GetDataSize(*output) != ffi::GetDataSize(allocated) ||
        allocated.device().device_type != kDLOpenCL ||
        allocated.device().device_id != output->device().device_id) {
      return allocated;
    }
    return tensor_over(output->data_ptr(), std::make_shared<ffi::Tensor>(*output),
                       allocated.shape(), allocated.dtype(), allocated.device());
  }

 private:
  static inline thread_local Call* innermost = nullptr;

  Tensors by_allocation_;
  int64_t allocations_ = 0;
  std::vector<std::pair<Allocation*, zcopy_buffer*>> lent_;
  Call* outer_;
};

ffi::Tensor owning(Allocation* allocation, ffi::ShapeView shape, DLDataType dtype, DLDevice where) {
  return tensor_over(allocation, {allocation, Allocation::free}, shape, dtype, where);
}

ffi::Tensor bound_tensor(const ffi::String& name, const ffi::Shape& shape, DLDataType dtype,
                         DLDevice where) {
  Allocation* allocation = Allocation::make(Device::at(where.device_id), nullptr);
  allocation->bound_name = name;
  return owning(allocation, shape, dtype, where);
}

void copy(const ffi::Tensor& to, const ffi::Tensor& from) {
  ::tvm::runtime::DeviceAPI::Get(to.device())
      ->CopyDataFromTo(const_cast<DLTensor*>(from.GetDLTensorPtr()),
                       const_cast<DLTensor*>(to.GetDLTensorPtr()), nullptr);
}

ffi::Tensor clone(const ffi::Tensor& tensor) {
  void* data =
      ::tvm::runtime::DeviceAPI::Get(tensor.device())
          ->AllocDataSpace(tensor.device(), tensor.ndim(), tensor.shape().data(), tensor.dtype());
  ffi::Tensor made =
      owning(static_cast<Allocation*>(data), tensor.shape(), tensor.dtype(), tensor.device());
  copy(made, tensor);
  return made;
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

// Gives every result. A bound output's place says instead whether it had to be copied.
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
    const auto output = outputs.Get(static_cast<int64_t>(i));
    if (!tensor || !call.is_bound(*tensor)) continue;
    if (output && tensor->data_ptr() == output->data_ptr()) continue;
    if (!output || overwrites_inputs || overwritten.contains(tensor->data_ptr())) {
      results[i] = clone(*tensor);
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

ffi::Array<ffi::Any> call_bound(void* io, DLDevice where, const ffi::Function& function,
                                const ffi::Array<ffi::Any>& arguments,
                                const ffi::Array<ffi::Tensor>& bound, const Tensors& outputs,
                                const Tensors& by_allocation, bool overwrites_inputs) {
  Device& device = Device::at(where.device_id);
  const Call call(static_cast<zcopy_io*>(io), bound, by_allocation);
  const std::vector<ffi::AnyView> views(arguments.begin(), arguments.end());

  // The run is on the workspace's queue, and the kernels are on the thread's stream.
  const Stream& home = device.stream(nullptr);
  const Stream& stream = device.current_stream();
  if (&stream != &home) stream.join(home.join());
  try {
    ffi::Any returned;
    function.CallPacked(views.data(), static_cast<int32_t>(views.size()), &returned);
    const std::vector<ffi::Any> results = deliver(call, returned, outputs, overwrites_inputs);
    device.return_to_host(stream);
    if (&stream != &home) home.join(stream.join());
    return {results.begin(), results.end()};
  } catch (...) {
    detail::ignore(zcopy_stream_wait(stream.get()));
    throw;
  }
}

ffi::Function substituting(const ffi::Function& alloc_tensor) {
  return ffi::Function::FromPacked([alloc_tensor](ffi::PackedArgs arguments, ffi::Any* result) {
    alloc_tensor.CallPacked(arguments, result);
    *result = Call::substitute(result->cast<ffi::Tensor>());
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::reflection::GlobalDef()
      .def("zcopy.bound_tensor", bound_tensor)
      .def("zcopy.call_bound", call_bound)
      .def("zcopy.substituting", substituting);
}

}  // namespace zcopy::tvm_plugin
