// TVM's DeviceAPI for OpenCL: allocations, copies and streams.
#include <tvm/runtime/device_api.h>

#include <array>

#include "device.hpp"

namespace zcopy::tvm_plugin {
namespace {

namespace runtime = ::tvm::runtime;

template <class T>
T device_info(cl_device_id device, cl_device_info name) {
  T value{};
  check_cl(clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "clGetDeviceInfo");
  return value;
}

std::string device_text(cl_device_id device, cl_device_info name) {
  return device_info<std::array<char, 1024>>(device, name).data();
}

ffi::Any attribute(cl_device_id device, runtime::DeviceAttrKind kind) {
  switch (kind) {
    case runtime::kDeviceName:
      return device_text(device, CL_DEVICE_NAME);
    case runtime::kDriverVersion:
      return device_text(device, CL_DRIVER_VERSION);
    case runtime::kComputeVersion:  // From "OpenCL 3.0 ...".
      return device_text(device, CL_DEVICE_VERSION).substr(7, 3);
    case runtime::kApiVersion:
      return 120;
    case runtime::kWarpSize:  // OpenCL 1.2 promises no lockstep.
      return 1;
    case runtime::kMaxThreadsPerBlock:
      return device_info<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    case runtime::kMaxSharedMemoryPerBlock:
      return device_info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
    case runtime::kMaxClockRate:  // In kHz.
      return int64_t{1000} * device_info<cl_uint>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY);
    case runtime::kMultiProcessorCount:
      return device_info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    case runtime::kL2CacheSizeBytes:
      return device_info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    case runtime::kTotalGlobalMemory:
      return device_info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    case runtime::kMaxThreadDimensions: {
      const auto sizes = device_info<std::array<size_t, 16>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
      return "[" + std::to_string(sizes[0]) + ", " + std::to_string(sizes[1]) + ", " +
             std::to_string(sizes[2]) + "]";
    }
    case runtime::kImagePitchAlignment:  // Textures are images of their own, with no pitch.
      return 1;
    default:
      return nullptr;
  }
}

template <class Make>
Allocation* allocate(DLDevice where, Make make) {
  try {
    Device& device = Device::at(where.device_id);
    auto backing = std::make_shared<Backing>();
    backing->buffer = make(device);
    return Allocation::make(device, std::move(backing));
  } catch (const Error& error) {
    // TVM's pool frees what it holds and tries again, but only for its own kind of exception.
    throw ffi::Error("RuntimeError", error.what(), "");
  }
}

zcopy_location locate(const void* data, size_t offset, DLDevice where, const Stream& stream) {
  if (where.device_type != kDLOpenCL) return at(static_cast<const std::byte*>(data) + offset);
  const Lock lock(state_mutex());
  return zcopy_at_buffer(Allocation::of(lock, data).for_device(lock, stream), offset, 0);
}

class DeviceApi final : public runtime::DeviceAPI {
 public:
  void SetDevice(DLDevice where) override { Device::select(where.device_id); }

  void GetAttr(DLDevice where, runtime::DeviceAttrKind kind, ffi::Any* result) override {
    if (kind == runtime::kExist) {
      *result = static_cast<int>(where.device_id >= 0 && where.device_id < Device::count());
    } else {
      *result = attribute(Device::at(where.device_id).workspace().device(), kind);
    }
  }

  void* AllocDataSpace(DLDevice where, size_t bytes, size_t /*alignment*/,
                       DLDataType /*type*/) override {
    // In place where that is free, and otherwise in the device's own memory.
    return allocate(where, [&](const Device& device) {
      return Buffer::allocate(device.workspace(), bytes, ZCOPY_READ_WRITE,
                              BufferOptions(ZCOPY_USE_REUSED));
    });
  }

  // TVM's pool calls the form above, and tvm.runtime.empty this one.
  void* AllocDataSpace(DLDevice where, int ndim, const int64_t* shape, DLDataType type,
                       ffi::Optional<ffi::String> scope) override {
    if (const std::string name = scope.value_or(""); is_texture_scope(name)) {
      return Allocation::make(Device::at(where.device_id),
                              TextureShape::of({shape, static_cast<size_t>(ndim)}, type, name));
    }
    void* data = DeviceAPI::AllocDataSpace(where, ndim, shape, type, std::move(scope));
    static_cast<Allocation*>(data)->is_one_tensors = true;
    return data;
  }

  void FreeDataSpace(DLDevice /*where*/, void* data) override { Allocation::free(data); }

  // Scratch memory, which is allocated and freed around a few launches on one stream.
  void* AllocWorkspace(DLDevice where, size_t bytes, DLDataType /*type*/) override {
    return allocate(where, [&](const Device& device) {
      return device.pool().allocate(device.current_stream(), bytes);
    });
  }

  TVMStreamHandle CreateStream(DLDevice where) override {
    return new Stream(Device::at(where.device_id).workspace());
  }

  void FreeStream(DLDevice where, TVMStreamHandle handle) override {
    if (handle == nullptr) return;
    if (GetCurrentStream(where) == handle) SetStream(where, nullptr);
    const std::unique_ptr<Stream> stream(static_cast<Stream*>(handle));
    Device::at(where.device_id).return_to_host(*stream);
  }

  void StreamSync(DLDevice where, TVMStreamHandle handle) override {
    Device& device = Device::at(where.device_id);
    device.synchronize(ordered(device, handle));
  }

  void SyncStreamFromTo(DLDevice where, TVMStreamHandle from, TVMStreamHandle to) override {
    const Device& device = Device::at(where.device_id);
    device.stream(to).join(device.stream(from).join());
  }

  size_t GetDataSize(const DLTensor& tensor, ffi::Optional<ffi::String> /*scope*/) override {
    return ffi::GetDataSize(tensor);
  }

  void CopyDataFromTo(DLTensor* from, DLTensor* to, TVMStreamHandle handle) override {
    const DLDevice where = from->device.device_type == kDLOpenCL ? from->device : to->device;
    if (!ffi::IsContiguous(*from) || !ffi::IsContiguous(*to) ||
        !copy_texture(*from, *to, ordered(Device::at(where.device_id), handle)))
      DeviceAPI::CopyDataFromTo(from, to, handle);
  }

 protected:
  void CopyDataFromTo(const void* from, size_t from_offset, void* to, size_t to_offset,
                      size_t bytes, DLDevice from_device, DLDevice to_device, DLDataType /*type*/,
                      TVMStreamHandle handle) override {
    const bool reads = from_device.device_type == kDLOpenCL;
    const bool writes = to_device.device_type == kDLOpenCL;
    const Stream& stream = ordered(Device::at((reads ? from_device : to_device).device_id), handle);
    const bool crosses = reads && writes && from_device.device_id != to_device.device_id;
    const Stream& targets = crosses ? Device::at(to_device.device_id).current_stream() : stream;
    const Event done = stream.copy_async(locate(to, to_offset, to_device, targets),
                                         locate(from, from_offset, from_device, stream), bytes);
    // TVM's callers may drop host memory as soon as this returns.
    if (!reads || !writes) done.wait();
  }

 private:
  // Tensor.numpy() and its kin name no stream, and must still see the thread's kernels.
  static const Stream& ordered(const Device& device, TVMStreamHandle handle) {
    return handle != nullptr ? device.stream(handle) : device.current_stream();
  }
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  const auto api = []() -> void* {
    static runtime::DeviceAPI* const only = new DeviceApi;
    return only;
  };
  // This replaces TVM's own OpenCL runtime, if it was built with one.
  ffi::Function::SetGlobal("device_api.opencl", ffi::Function::FromTyped(api), true);
}

}  // namespace zcopy::tvm_plugin
