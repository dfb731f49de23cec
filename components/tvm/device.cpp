#include "device.hpp"

#include <tvm/ffi/extra/c_env_api.h>

#include <unordered_set>

namespace zcopy::tvm_plugin {
namespace {

// Never destroyed, because TVM frees tensors from static destructors.
struct State {
  std::mutex mutex;
  std::map<int, Device*> devices;
  std::unordered_set<const void*> allocations;
};
State& state() {
  static auto* const instance = new State;
  return *instance;
}

thread_local int selected_device = 0;

}  // namespace

std::mutex& state_mutex() { return state().mutex; }

void check_cl(cl_int code, const char* call) {
  if (code != CL_SUCCESS) {
    TVM_FFI_THROW(RuntimeError) << call << " failed with " << zcopy_opencl_error_name(code);
  }
}

Device::Device(int index, zcopy_workspace* workspace)
    : index_(index),
      default_stream_(detail::result_of<zcopy_stream*>(zcopy_stream_adopt, workspace,
                                                       zcopy_workspace_queue(workspace))),
      pool_(detail::result_of<zcopy_pool*>(zcopy_pool_create, workspace, nullptr)),
      workspace_(workspace) {}

int Device::count() {
  size_t count = 0;
  // With no driver, there are none.
  return zcopy_device_list(0, nullptr, &count) == ZCOPY_OK ? static_cast<int>(count) : 0;
}

Device& Device::at(int index) {
  if (const Lock lock(state_mutex()); state().devices.contains(index)) {
    return *state().devices[index];
  }
  open_default(index);
  const Lock lock(state_mutex());
  return *state().devices[index];
}

bool Device::is_open(int index) {
  const Lock lock(state_mutex());
  return state().devices.contains(index);
}

bool Device::open(int index, zcopy_workspace* workspace) {
  const Lock lock(state_mutex());
  if (state().devices.contains(index)) return false;
  state().devices[index] = new Device(index, workspace);
  return true;
}

Device& Device::current() { return at(selected_device); }

void Device::select(int index) { selected_device = index; }

const Stream& Device::stream(void* handle) const {
  return handle != nullptr ? *static_cast<const Stream*>(handle) : default_stream_;
}

const Stream& Device::current_stream() const {
  return stream(TVMFFIEnvGetStream(kDLOpenCL, index_));
}

void Device::synchronize(const Stream& stream) {
  return_to_host(stream);
  stream.wait();
}

void Device::return_to_host(const Stream& stream) {
  std::vector<Event> arrivals;
  {
    const Lock lock(state_mutex());
    for (auto next = away_from_host_.begin(); next != away_from_host_.end();) {
      const auto [allocation, last_stream] = *next++;
      if (last_stream == &stream) arrivals.push_back(allocation->for_host(lock, stream));
    }
  }
  for (const Event& arrival : arrivals) arrival.wait();
}

Allocation* Allocation::make(Device& device, std::shared_ptr<Backing> backing) {
  std::unique_ptr<Allocation> allocation(new Allocation{device, std::move(backing)});
  const Lock lock(state_mutex());
  state().allocations.insert(allocation.get());
  return allocation.release();
}

Allocation* Allocation::make(Device& device, const TextureShape& shape) {
  auto texture = std::make_shared<Texture>(device.workspace(), shape);
  Allocation* allocation = make(device, nullptr);
  allocation->texture = std::move(texture);
  return allocation;
}

void Allocation::free(void* data) {
  std::unique_ptr<Allocation> allocation;
  const Lock lock(state_mutex());
  allocation.reset(&of(lock, data));
  state().allocations.erase(data);
  allocation->device.away_from_host_.erase(allocation.get());
}

Allocation& Allocation::of(const Lock& /*lock*/, const void* data) {
  if (!state().allocations.contains(data)) {
    TVM_FFI_THROW(ValueError) << "the tensor is not on one of TVM's OpenCL devices; make it with "
                                 "tvm.runtime.empty(shape, dtype, tvm.opencl())";
  }
  return *static_cast<Allocation*>(const_cast<void*>(data));
}

zcopy_buffer* Allocation::for_device(const Lock& /*lock*/, const Stream& stream) {
  if (!backing) {
    if (lent != nullptr) return lent;
    if (texture) TVM_FFI_THROW(ValueError) << "the tensor is a texture; copy it to a plain tensor";
    TVM_FFI_THROW(ValueError) << "the tensor stands for '" << bound_name
                              << "' only while its model runs; copy it during the run to keep it";
  }
  const bool is_shared = is_hosts || device.away_from_host_.contains(this);
  // TVM's pool hands memory to another thread while kernels on the last one's stream still use it.
  // Other tensors are the caller's to order, so that streams can read the same weights at once.
  if (is_shared || !is_one_tensors) stream.take(backing->buffer);
  if (is_shared) {
    if (is_hosts) check(zcopy_buffer_unmap(backing->buffer.get()));
    is_hosts = false;
    // It goes back at the next synchronisation, for as long as an array over it is alive.
    if (backing->is_users_memory || backing.use_count() > 1) {
      device.away_from_host_[this] = &stream;
    } else {
      device.away_from_host_.erase(this);
    }
  }
  return backing->buffer.get();
}

cl_mem Allocation::image_for_device(const Lock& lock, const Stream& stream) const {
  // That orders it after the last stream that had the storage.
  if (storage != nullptr && storage->backing) storage->for_device(lock, stream);
  return texture->image.get();
}

Event Allocation::for_host(const Lock& /*lock*/, const Stream& stream) {
  if (!is_hosts) {
    const Buffer& buffer = backing->buffer;
    stream.take(buffer);
    void* address = nullptr;
    cl_event ready = nullptr;
    check(zcopy_buffer_map_async(buffer.get(), ZCOPY_READ_WRITE, 0, buffer.size(), 0, nullptr,
                                 &address, &ready));
    host_ready = Event(ready);
    is_hosts = true;
    device.away_from_host_.erase(this);
  }
  check_cl(clRetainEvent(host_ready.get()), "clRetainEvent");
  return Event(host_ready.get());
}

DLDataType type_named(const std::string& name) {
  try {
    return ffi::StringToDLDataType(name);
  } catch (const ffi::Error&) {
    throw Error(ZCOPY_ERROR_UNSUPPORTED,
                "TVM has no type '" + name + "'; pass the tensor's bytes as uint8, by as_tensor");
  }
}

Allocation& allocation_of(const ffi::Tensor& tensor) {
  const Lock lock(state_mutex());
  return Allocation::of(lock, tensor.data_ptr());
}

ffi::Tensor tensor_over(void* data, std::shared_ptr<void> owner, ffi::ShapeView shape,
                        DLDataType dtype, DLDevice device) {
  struct Given {
    void* data;
    std::shared_ptr<void> owner;
    void AllocData(DLTensor* tensor) const { tensor->data = data; }
    void FreeData(DLTensor* /*tensor*/) const {}
  };
  return ffi::Tensor::FromNDAlloc(Given{data, std::move(owner)}, shape, dtype, device);
}

}  // namespace zcopy::tvm_plugin
