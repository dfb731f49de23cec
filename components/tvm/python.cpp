// The global functions through which the Python package reaches this library.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/reflection/registry.h>

#include "function.hpp"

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

using Methods = ffi::Map<ffi::String, ffi::Function>;

Methods bound_function(const ffi::Module& executable, int device, const std::string& name) {
  const auto self = std::make_shared<BoundFunction>(executable, device, name);
  Methods methods;
  const auto add = [&](const char* method, auto call) { methods.Set(method, for_python(call)); };
  add("input_names", [self] {
    ffi::Array<ffi::String> names;
    for (const std::string& input : self->input_names()) names.push_back(input);
    return names;
  });
  add("input_index", [self](ffi::AnyView key) {
    const auto text = key.try_cast<std::string>();
    return text ? self->input_index(*text) : self->input_index(key.cast<int>());
  });
  add("input_for_weight",
      [self](const std::string& weight) { return self->input_for_weight(weight); });
  add("input_name", [self](int index, bool bound) { return self->input_name(index, bound); });
  add("output_name", [self](int index, bool bound) { return self->output_name(index, bound); });
  add("set_input",
      [self](int index, const ffi::Any& value) { self->set_input(index, self->on_device(value)); });
  add("bind_input", [self](int index, void* ptr, const ffi::Shape& shape, DLDataType type) {
    self->bind_input(index, {ptr, shape, type});
  });
  add("bind_output", [self](int index, void* ptr, const ffi::Shape& shape, DLDataType type) {
    self->bind_output(index, {ptr, shape, type});
  });
  add("unbind_output", [self](int index) { self->unbind_output(index); });
  add("call",
      [self](void* io) { return ffi::Array<ffi::Any>(self->call(static_cast<zcopy_io*>(io))); });
  add("why_copied", [self](int index) {
    const char* reason = self->why_copied(index);
    return std::string(reason != nullptr ? reason : "");
  });
  add("program_binaries", [self] { return self->program_binaries(); });
  add("set_program_binaries",
      [self](const ffi::Bytes& bytes) { self->set_program_binaries(bytes); });
  return methods;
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
  ffi::Function::SetGlobal("zcopy.bound_function", for_python(bound_function));
  ffi::Function::SetGlobal("zcopy.as_tensor", for_python(tensor_of_handle));
}

}  // namespace zcopy::tvm_plugin
