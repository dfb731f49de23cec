// What stands behind TVM's OpenCL devices and behind their tensors' data pointers.
#pragma once

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <map>
#include <mutex>
#include <zcopy/tvm.hpp>

#include "texture.hpp"

namespace zcopy::tvm_plugin {

namespace ffi = ::tvm::ffi;

// Guards the live allocations, their state and every kernel's arguments. Nothing waits for the
// device or frees a Python object while holding it.
using Lock = std::scoped_lock<std::mutex>;
std::mutex& state_mutex();

void check_cl(cl_int code, const char* call);

// A buffer, and the host memory under it if the plug-in or Python owns that.
struct Backing {
  ffi::Any array;
  std::shared_ptr<const void> owner;
  bool is_users_memory = false;
  bool is_users_buffer = false;  // Then `buffer` is a view of that.
  HostVector<std::byte> own;
  Buffer buffer;  // It comes last, so that it goes first.
};

struct Allocation;

class Device {
 public:
  static int count();
  // Opens it at first use. Devices are never closed, since TVM's allocators outlive everything.
  static Device& at(int index);
  // The one that TVM last selected on this thread.
  static Device& current();
  static void select(int index);
  static bool is_open(int index);
  // False if the device is already open. The workspace must last as long as the process.
  static bool open(int index, zcopy_workspace* workspace);

  const Workspace& workspace() const { return workspace_; }
  const Pool& pool() const { return pool_; }

  // TVM's null stream is the workspace's queue.
  const Stream& stream(void* handle) const;
  const Stream& current_stream() const;

  // Waits for the stream, and gives the tensors with native pointers back to the host.
  void synchronize(const Stream& stream);
  // The second part alone. It does not wait if there are none.
  void return_to_host(const Stream& stream);

 private:
  friend struct Allocation;
  Device(int index, zcopy_workspace* workspace);

  int index_;
  Stream default_stream_;
  Pool pool_;
  Workspace workspace_;  // It comes after what can fail, so that a failure leaves it its owner's.
  std::map<Allocation*, const Stream*> away_from_host_;
};

// Opens the device on a new workspace, unless it is open.
void open_default(int index);
// Opens it on this one, which must last as long as the process. It throws if it has another.
void open_on(int index, zcopy_workspace* workspace);

// A tensor's data pointer is the address of one of these. TVM may check its alignment.
struct alignas(256) Allocation {
  static Allocation* make(Device& device, std::shared_ptr<Backing> backing);
  static Allocation* make(Device& device, const TextureShape& shape);
  static void free(void* data);
  // Throws unless `data` is the address of a live one.
  static Allocation& of(const Lock& lock, const void* data);

  // The buffer for a command on the stream. It is taken from the host if the host has it.
  zcopy_buffer* for_device(const Lock& lock, const Stream& stream);
  // The same for a texture.
  cl_mem image_for_device(const Lock& lock, const Stream& stream) const;
  // Hands it to the host after the stream's work, once the result has been waited for.
  Event for_host(const Lock& lock, const Stream& stream);

  Device& device;
  std::shared_ptr<Backing> backing;  // Null for a texture, and a model's input or output.
  std::string bound_name{};
  zcopy_buffer* lent = nullptr;  // That name's buffer, during a run.
  bool is_one_tensors = false;   // No allocator will use it again for other tensors.
  bool is_hosts = false;
  Event host_ready{};
  std::shared_ptr<Texture> texture{};
  // TVM plans textures into its storage. They are images of their own, which the storage keeps.
  std::map<TextureShape, std::shared_ptr<Allocation>> textures{};
  Allocation* storage = nullptr;
};

// The type that a file of weights or NumPy calls so.
DLDataType type_named(const std::string& name);

Allocation& allocation_of(const ffi::Tensor& tensor);

// A tensor over `data` that keeps `owner` alive.
ffi::Tensor tensor_over(void* data, std::shared_ptr<void> owner, ffi::ShapeView shape,
                        DLDataType dtype, DLDevice device);

}  // namespace zcopy::tvm_plugin
