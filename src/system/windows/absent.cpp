// What Windows lacks: dma-bufs, hardware buffers, sync files, mremap() and fork().
#include "base/error.hpp"
#include "system/system.hpp"

namespace zcopy::core {

[[noreturn]] static void lack(const char* what, const char* fix) {
  fail(ZCOPY_ERROR_UNSUPPORTED, "Windows has no ", what, "; use ", fix);
}

bool is_dma_buf_idle(int /*fd*/, bool /*writing*/) { return true; }
void await_dma_buf(int /*fd*/, bool /*writing*/) {}
bool sync_dma_buf(int /*fd*/, bool /*starting*/, bool /*writing*/) { return false; }
Descriptor Descriptor::from_heap(const char* /*heap*/, size_t /*bytes*/) {
  lack("dma-bufs", "zcopy_buffer_allocate");
}

std::shared_ptr<void> retain_hardware_buffer(void* /*buffer*/) { return nullptr; }
bool is_picture_in_hardware_buffer(void* /*buffer*/) { return false; }
std::shared_ptr<void> allocate_hardware_buffer(size_t /*bytes*/) {
  lack("hardware buffers", "zcopy_buffer_allocate");
}

bool is_sync_file(int /*fd*/) { return false; }
Descriptor Descriptor::signal() { lack("sync files", "an event"); }
void Descriptor::raise() const { lack("sync files", "an event"); }
// NOLINTNEXTLINE(performance-unnecessary-value-param): other systems keep it.
void watch_fence(Descriptor /*fence*/, bool /*for_writing*/,
                 std::unique_ptr<FenceWaiter> /*waiter*/) {
  lack("sync files", "an event");
}

std::shared_ptr<void> map_again(Range /*addresses*/) { return nullptr; }

std::shared_ptr<void> copy_into_forked_children(std::byte* /*pages*/, size_t /*bytes*/) {
  return nullptr;
}

}  // namespace zcopy::core
