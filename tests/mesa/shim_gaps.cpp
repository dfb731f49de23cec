// The requests of Linux's drivers that the tests need, and that Mesa's drm-shim refuses or leaves
// unanswered. This is preloaded before the shim.
#include <dlfcn.h>
#include <libdrm/amdgpu_drm.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "support/pages.hpp"

extern "C" int ioctl(int fd, unsigned long request, void* argument);

namespace {

int ask_shim(int fd, unsigned long request, void* argument) {
  static auto* const shim = reinterpret_cast<decltype(&ioctl)>(dlsym(RTLD_NEXT, "ioctl"));
  return shim(fd, request, argument);
}

int refuse(int code) {
  errno = code;
  return -1;
}

// The rules are those of amdgpu_gem_userptr_ioctl and amdgpu_ttm_tt_get_user_pages.
int pin_pages(int fd, drm_amdgpu_gem_userptr& pin) {
  if ((pin.addr | pin.size) % 4096 != 0) return refuse(EINVAL);
  const zcopy::test::PageKind kind = zcopy::test::page_kind_at(pin.addr);
  if (kind.has_file && (pin.flags & AMDGPU_GEM_USERPTR_ANONONLY) != 0) return refuse(EPERM);
  if (!kind.is_writable && (pin.flags & AMDGPU_GEM_USERPTR_READONLY) == 0) return refuse(EFAULT);
  // Mesa reaches pinned memory by the program's own pointer, so any object will do for the handle.
  drm_amdgpu_gem_create object{};
  object.in.bo_size = pin.size;
  const int result = ask_shim(fd, DRM_IOCTL_AMDGPU_GEM_CREATE, &object);
  pin.handle = object.out.handle;
  return result;
}

// Mesa's VAAPI driver starts only on a GPU with a video decoder.
int answer_question(int fd, drm_amdgpu_info& question) {
  if (question.query != AMDGPU_INFO_HW_IP_INFO || question.query_hw_ip.type != AMDGPU_HW_IP_VCN_DEC)
    return ask_shim(fd, DRM_IOCTL_AMDGPU_INFO, &question);
  // Version 3.1.1, with one ring, as drm_amdgpu_info_hw_ip of Linux 5.19 has it.
  constexpr std::array<uint32_t, 8> kDecoder{3, 1, 0, 0, 256, 256, 1, 0x30101};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::memcpy(reinterpret_cast<void*>(question.return_pointer), kDecoder.data(), sizeof kDecoder);
  return 0;
}

std::mutex sizes_mutex;
auto& sizes = *new std::map<std::pair<int, uint32_t>, size_t>;

int create_object(int fd, drm_amdgpu_gem_create& object) {
  const size_t bytes = object.in.bo_size;
  const int result = ask_shim(fd, DRM_IOCTL_AMDGPU_GEM_CREATE, &object);
  const std::scoped_lock lock(sizes_mutex);
  sizes[{fd, object.out.handle}] = bytes;
  return result;
}

// The "dma-buf" is a copy of the object's present bytes.
int export_object(int fd, drm_prime_handle& prime) {
  std::unique_lock lock(sizes_mutex);
  const size_t bytes = sizes.at({fd, prime.handle});
  lock.unlock();
  drm_amdgpu_gem_mmap place{};
  place.in.handle = prime.handle;
  ask_shim(fd, DRM_IOCTL_AMDGPU_GEM_MMAP, &place);
  void* pages =
      mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, static_cast<off_t>(place.out.addr_ptr));
  prime.fd = memfd_create("exported", MFD_CLOEXEC);
  if (write(prime.fd, pages, bytes) != static_cast<ssize_t>(bytes)) return refuse(ENOMEM);
  return munmap(pages, bytes);
}

// As drm_msm_submitqueue_query, on a 64-bit system. Mesa asks only for the count of faults.
struct QueueQuery {
  uint64_t* answer;
  uint32_t queue, question, bytes, padding;
};
constexpr unsigned long kMsmQueueQuery = DRM_IOWR(DRM_COMMAND_BASE + 0x0C, QueueQuery);

// With ZCOPY_TEST_GPU_FAULTS, Mesa finds that the GPU has been reset whenever it looks.
int count_faults(const QueueQuery& query) {
  static std::atomic<uint64_t> faults{0};
  *query.answer = std::getenv("ZCOPY_TEST_GPU_FAULTS") != nullptr ? ++faults : 0;
  return 0;
}

}  // namespace

int ioctl(int fd, unsigned long request, void* argument) {
  if (request == DRM_IOCTL_AMDGPU_GEM_USERPTR)
    return pin_pages(fd, *static_cast<drm_amdgpu_gem_userptr*>(argument));
  if (request == DRM_IOCTL_AMDGPU_INFO)
    return answer_question(fd, *static_cast<drm_amdgpu_info*>(argument));
  if (request == DRM_IOCTL_AMDGPU_GEM_CREATE)
    return create_object(fd, *static_cast<drm_amdgpu_gem_create*>(argument));
  if (request == DRM_IOCTL_PRIME_HANDLE_TO_FD)
    return export_object(fd, *static_cast<drm_prime_handle*>(argument));
  if (request == kMsmQueueQuery) return count_faults(*static_cast<QueueQuery*>(argument));
  return ask_shim(fd, request, argument);
}
