// Memory that devices share on Linux and Android: dma-bufs and hardware buffers.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <sys/ioctl.h>

#include <system_error>

#include "base/error.hpp"
#include "system/system.hpp"

namespace zcopy::core {

bool sync_dma_buf(int fd, bool starting, bool writing) {
  dma_buf_sync sync{};
  sync.flags = (writing ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ) |
               (starting ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END);
  while (ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync) != 0) {
    if (errno != EINTR && errno != EAGAIN) return false;
  }
  return true;
}

Descriptor Descriptor::from_heap(const char* heap, size_t bytes) {
  if (std::string_view(heap).find('/') != std::string_view::npos) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "'", heap,
         "' is not a heap's name; give only the name that it has in /dev/dma_heap");
  }
  const std::string path = concat("/dev/dma_heap/", heap);
  const Descriptor source(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (source.fd_ < 0) {
    fail(ZCOPY_ERROR_FILE, "'", path, "' cannot be opened (",
         std::generic_category().message(errno),
         "); name a heap that is in that folder and that you may read, or import another "
         "device's dma-buf");
  }
  dma_heap_allocation_data allocation{};
  allocation.len = bytes;
  allocation.fd_flags = O_RDWR | O_CLOEXEC;
  if (ioctl(source.fd_, DMA_HEAP_IOCTL_ALLOC, &allocation) != 0) {
    const int code = errno;
    fail(code == ENOMEM ? ZCOPY_ERROR_OUT_OF_MEMORY : ZCOPY_ERROR_FILE, "'", path, "' refused ",
         bytes, " bytes (", std::generic_category().message(code),
         "); ask for fewer, or name another heap");
  }
  return Descriptor(static_cast<int>(allocation.fd));
}

template <class Function>
static Function* native_window_function(const char* name) {
  return reinterpret_cast<Function*>(
      find_symbol(dlopen("libnativewindow.so", RTLD_NOW | RTLD_LOCAL), name));
}

std::shared_ptr<void> retain_hardware_buffer(void* buffer) {
  auto* acquire = native_window_function<void(void*)>("AHardwareBuffer_acquire");
  auto* release = native_window_function<void(void*)>("AHardwareBuffer_release");
  if (acquire == nullptr || release == nullptr) return nullptr;
  acquire(buffer);
  return {buffer, release};
}

// An AHardwareBuffer_Desc. It starts as that of plain bytes, which the CPU reads and writes often
// and a GPU uses.
struct HardwareBufferDescription {
  static constexpr uint32_t kBlob = 0x21;

  uint32_t width = 0;
  uint32_t height = 1;
  uint32_t layers = 1;
  uint32_t format = kBlob;
  uint64_t usage = 0x3 | 0x30 | 0x1000000;
  uint32_t stride = 0;
  uint32_t reserved = 0;
  uint64_t also_reserved = 0;
};

bool is_picture_in_hardware_buffer(void* buffer) {
  auto* describe =
      native_window_function<void(void*, HardwareBufferDescription*)>("AHardwareBuffer_describe");
  HardwareBufferDescription found;
  if (describe != nullptr) describe(buffer, &found);
  return found.format != HardwareBufferDescription::kBlob;
}

std::shared_ptr<void> allocate_hardware_buffer(size_t bytes) {
  auto* allocate = native_window_function<int(const HardwareBufferDescription*, void**)>(
      "AHardwareBuffer_allocate");
  auto* release = native_window_function<void(void*)>("AHardwareBuffer_release");
  if (allocate == nullptr || release == nullptr) {
    fail(ZCOPY_ERROR_UNSUPPORTED,
         "hardware buffers need libnativewindow.so, of Android 8 or later; allocate a dma-buf");
  }
  const HardwareBufferDescription blob{static_cast<uint32_t>(bytes)};
  void* buffer = nullptr;
  if (blob.width != bytes || allocate(&blob, &buffer) != 0) {
    fail(ZCOPY_ERROR_OUT_OF_MEMORY, "Android refused a hardware buffer of ", bytes,
         " bytes; ask for fewer");
  }
  return {buffer, release};
}

}  // namespace zcopy::core
