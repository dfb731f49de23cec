// Two requests of Linux's drivers that Mesa's drm-shim accepts and leaves unanswered, so that Mesa
// reads garbage. This is preloaded before the shim.
#include <dlfcn.h>
#include <libdrm/amdgpu_drm.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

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

// As drm_msm_submitqueue_query, on a 64-bit system. Mesa asks only for the count of faults.
struct QueueQuery {
  uint64_t* answer;
  uint32_t queue, question, bytes, padding;
};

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
  if (request == DRM_IOWR(DRM_COMMAND_BASE + 0x0C, QueueQuery))
    return count_faults(*static_cast<QueueQuery*>(argument));
  return ask_shim(fd, request, argument);
}
