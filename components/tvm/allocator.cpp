// The allocator of TVM's virtual machine. TVM's own two know no textures.
#include <tvm/runtime/device_api.h>

#include <atomic>

#include "device.hpp"

// TVM's wheel lacks headers that tvm/runtime/tensor.h includes, and the next one only names these.
#define TVM_RUNTIME_TENSOR_H_
namespace tvm::runtime {
class Tensor;
}
template <>
struct std::hash<DLDevice> {
  size_t operator()(const DLDevice& device) const;
};
#include <tvm/runtime/memory/memory_manager.h>

namespace zcopy::tvm_plugin {
namespace {

namespace memory = ::tvm::runtime::memory;

class ScopedAllocator final : public memory::Allocator {
 public:
  using Allocator::Allocator;

  memory::Buffer Alloc(DLDevice where, size_t bytes, size_t alignment, DLDataType hint) override {
    constexpr size_t kPage = 4096;
    if (type() == memory::kPooled) bytes = (bytes + kPage - 1) / kPage * kPage;
    if (const std::scoped_lock lock(mutex_); free_.contains(bytes))
      return free_.extract(free_.lower_bound(bytes)).mapped();
    auto* api = ::tvm::runtime::DeviceAPI::Get(where);
    void* data = nullptr;
    try {
      data = api->AllocDataSpace(where, bytes, alignment, hint);
    } catch (const ffi::Error&) {
      Clear();
      data = api->AllocDataSpace(where, bytes, alignment, hint);
    }
    used_ += bytes;
    return {data, bytes, where, type()};
  }

  // Planned storage is one axis of bytes, whatever its scope. A constant has its own shape.
  memory::Buffer Alloc(DLDevice where, ffi::Shape shape, DLDataType hint,
                       const std::string& scope) override {
    if (!is_texture_scope(scope) || shape.size() == 1)
      return Allocator::Alloc(where, shape, hint, is_texture_scope(scope) ? "" : scope);
    const TextureShape texture = TextureShape::of(shape, hint, scope);
    void* data = Allocation::make(Device::at(where.device_id), texture);
    used_ += texture.bytes();
    return {data, texture.bytes(), where, type()};
  }

  void* CreateView(const memory::Buffer& buffer, ffi::Shape shape, DLDataType hint,
                   const std::string& scope) override {
    const TextureShape wanted = TextureShape::of(shape, hint, scope);
    auto& storage = *static_cast<Allocation*>(buffer.data);
    if (storage.texture && storage.texture->shape == wanted) return &storage;
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Allocation>& texture = storage.textures[wanted];
    if (!texture) {
      texture = {Allocation::make(storage.device, wanted), Allocation::free};
      texture->storage = &storage;
    }
    return texture.get();
  }

  void Free(const memory::Buffer& buffer) override {
    if (type() != memory::kPooled || static_cast<Allocation*>(buffer.data)->texture)
      return destroy(buffer);
    const std::scoped_lock lock(mutex_);
    free_.emplace(buffer.size, buffer);
  }

  void Clear() override {
    std::multimap<size_t, memory::Buffer> all;
    if (const std::scoped_lock lock(mutex_); !free_.empty()) all.swap(free_);
    for (const auto& [bytes, buffer] : all) destroy(buffer);
  }

  size_t UsedMemory() const override { return used_; }

 private:
  void destroy(const memory::Buffer& buffer) {
    used_ -= buffer.size;
    Allocation::free(buffer.data);
  }

  std::mutex mutex_;
  std::multimap<size_t, memory::Buffer> free_;
  std::atomic<size_t> used_{0};
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  const auto make = [](DLDevice /*where*/, int type) -> void* {
    return static_cast<memory::Allocator*>(
        new ScopedAllocator(static_cast<memory::AllocatorType>(type)));
  };
  ffi::Function::SetGlobal("DeviceAllocator.opencl", ffi::Function::FromTyped(make), true);
}

}  // namespace zcopy::tvm_plugin
