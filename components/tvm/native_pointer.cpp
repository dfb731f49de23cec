// The user's memory behind an OpenCL tensor: native pointers, and buffers as tensors.
#include <tvm/ffi/reflection/registry.h>

#include "function.hpp"

namespace zcopy::tvm_plugin {
namespace {

void to_host(Allocation& allocation) {
  Event ready;
  {
    const Lock lock(state_mutex());
    ready = allocation.for_host(lock, allocation.device.current_stream());
  }
  ready.wait();
}

// The old backing is freed on return, outside the lock, unless arrays still refer to it.
void replace_backing(Allocation& allocation, std::shared_ptr<Backing> backing) {
  const Lock lock(state_mutex());
  allocation.backing.swap(backing);
  allocation.is_hosts = false;
}

Allocation& with_backing(const ffi::Tensor& tensor) {
  Allocation& allocation = allocation_of(tensor);
  if (allocation.texture || (allocation.backing && allocation.backing->is_users_buffer)) {
    TVM_FFI_THROW(ValueError)
        << "the tensor is a texture, or comes from as_tensor; copy it, or map its buffer";
  }
  if (!allocation.backing) {
    TVM_FFI_THROW(ValueError) << "the tensor is a model's '" << allocation.bound_name
                              << "'; use the array that is bound there";
  }
  return allocation;
}

// Device memory has no address that lasts, so its contents move to host memory once.
void give_address(Allocation& allocation) {
  const Buffer& old = allocation.backing->buffer;
  auto backing = std::make_shared<Backing>();
  backing->own.resize(old.size());
  backing->buffer = Buffer::wrap(allocation.device.workspace(), backing->own, ZCOPY_READ_WRITE);
  allocation.device.current_stream().copy_async(at(backing->buffer), at(old), old.size()).wait();
  replace_backing(allocation, std::move(backing));
}

// The tensor's bytes, as a CPU tensor.
ffi::Tensor get_native_ptr(const ffi::Tensor& tensor) {
  Allocation& allocation = with_backing(tensor);
  if (allocation.backing->buffer.host_pointer() == nullptr) give_address(allocation);
  to_host(allocation);
  auto* first = static_cast<std::byte*>(allocation.backing->buffer.host_pointer());
  // Holding the tensor keeps TVM's pool from using the memory for another.
  auto owner = std::make_shared<std::pair<ffi::Tensor, std::shared_ptr<Backing>>>(
      tensor, allocation.backing);
  return tensor_over(first + tensor.byte_offset(), std::move(owner),
                     ffi::Shape{static_cast<int64_t>(ffi::GetDataSize(tensor))}, {kDLUInt, 8, 1},
                     {kDLCPU, 0});
}

void set_memory(const ffi::Tensor& tensor, void* ptr, size_t size, const ffi::Any& array) {
  Allocation& allocation = with_backing(tensor);
  if (!allocation.is_one_tensors || allocation.backing->buffer.size() != size) {
    TVM_FFI_THROW(ValueError)
        << "the tensor is a view, or its memory goes back to TVM's pool; pass "
           "one from tvm.runtime.empty, or use Model.set_output_zero_copy";
  }
  if (allocation.backing->buffer.host_pointer() != ptr) {
    auto backing = std::make_shared<Backing>();
    backing->array = array;
    backing->is_users_memory = true;
    try {
      backing->buffer = Buffer::wrap(allocation.device.workspace(), ptr, size, ZCOPY_READ_WRITE);
    } catch (const Error& error) {
      if (error.status() != ZCOPY_ERROR_OVERLAP) throw;
      TVM_FFI_THROW(ValueError) << "the array is bound, or is behind another tensor or an array "
                                   "from get_native_ptr; drop that first";
    }
    // Arrays over the old memory keep its last contents.
    if (allocation.backing->buffer.host_pointer() != nullptr) to_host(allocation);
    replace_backing(allocation, std::move(backing));
  }
  to_host(allocation);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::reflection::GlobalDef()
      .def("zcopy.get_native_ptr", get_native_ptr)
      .def("zcopy.set_native_ptr", [](const ffi::Tensor& tensor, const ffi::Tensor& bytes) {
        set_memory(tensor, bytes.data_ptr(), ffi::GetDataSize(bytes), bytes);
      });
}

}  // namespace zcopy::tvm_plugin

namespace zcopy::tvm {

namespace ffi = ::tvm::ffi;

void* get_native_ptr(const ffi::Tensor& tensor) {
  void* ptr = tvm_plugin::get_native_ptr(tensor).data_ptr();
  // Nothing shows when the caller drops a plain pointer.
  tvm_plugin::Allocation& allocation = tvm_plugin::allocation_of(tensor);
  const tvm_plugin::Lock lock(tvm_plugin::state_mutex());
  allocation.backing->is_users_memory = true;
  return ptr;
}

void set_native_ptr(const ffi::Tensor& tensor, void* ptr, size_t bytes) {
  if (bytes != ffi::GetDataSize(tensor)) {
    throw Error(ZCOPY_ERROR_INVALID_ARGUMENT,
                "the tensor has " + std::to_string(ffi::GetDataSize(tensor)) + " bytes, not " +
                    std::to_string(bytes) + "; pass memory of that size");
  }
  if (bytes > 0) tvm_plugin::set_memory(tensor, ptr, bytes, nullptr);
}

ffi::Tensor as_tensor(const Buffer& buffer, const ffi::Shape& shape, DLDataType type, int device,
                      std::shared_ptr<const void> owner) {
  using tvm_plugin::Allocation;
  auto backing = std::make_shared<tvm_plugin::Backing>();
  backing->owner = std::move(owner);
  backing->is_users_buffer = true;
  backing->buffer = buffer.view(0, tvm_plugin::HostArray{nullptr, shape, type}.bytes());
  cl_context context = nullptr;
  if (backing->buffer.mem() != nullptr &&
      clGetMemObjectInfo(backing->buffer.mem(), CL_MEM_CONTEXT, sizeof(cl_context), &context,
                         nullptr) == CL_SUCCESS &&
      context != workspace(device).context()) {
    throw Error(ZCOPY_ERROR_WRONG_OWNER,
                "the buffer is of another OpenCL context; make it in zcopy.tvm's workspace");
  }
  Allocation* allocation = Allocation::make(tvm_plugin::Device::at(device), std::move(backing));
  allocation->is_one_tensors = true;
  return tvm_plugin::tensor_over(allocation, {allocation, Allocation::free}, shape, type,
                                 {kDLOpenCL, device});
}

}  // namespace zcopy::tvm
