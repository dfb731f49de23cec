// Calls a Relax function on the inputs and outputs of a zcopy_io, inside a run.
//
// Relax functions allocate their own results. So a model's virtual machine is made with a stand-in
// for vm.builtin.alloc_tensor, which hands out the bound output for the allocations that the
// bytecode shows to become results.
#pragma once

#include <tvm/ffi/extra/module.h>

#include "device.hpp"

namespace zcopy::tvm_plugin {

using Tensors = std::map<int64_t, ffi::Tensor>;

struct CallPlan {
  std::vector<ffi::AnyView> arguments;
  std::vector<ffi::Tensor> bound;  // Inputs and outputs.
  Tensors outputs;                 // By index.
  Tensors by_allocation;           // The outputs that kernels write themselves.
  bool overwrites_inputs = false;
};

// A virtual machine with the stand-in.
ffi::Module make_machine(const ffi::Module& executable, DLDevice where);

// A tensor that stands for a name of the io, during calls.
ffi::Tensor bound_tensor(const std::string& name, const ffi::Shape& shape, DLDataType dtype,
                         DLDevice where);

// Gives every result. A bound output's place says instead whether it had to be copied.
std::vector<ffi::Any> call_bound(zcopy_io* io, DLDevice where, const ffi::Function& function,
                                 const CallPlan& plan);

// A copy on that device.
ffi::Tensor clone(const ffi::Tensor& tensor, DLDevice where);

}  // namespace zcopy::tvm_plugin
