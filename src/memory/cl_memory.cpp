#include "memory/cl_memory.hpp"

#include <memory>

namespace zcopy::core {

Mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host) {
  return Mem(checked("clCreateBuffer", clCreateBuffer, context, flags, bytes, host));
}

void* ClMemory::map(Enqueue to, Range range, zcopy_access host_access) {
  return checked("clEnqueueMapBuffer", clEnqueueMapBuffer, to.queue.get(), mem(), CL_FALSE,
                 map_flags(host_access), range.offset, range.bytes, 0, nullptr, to.event());
}

void ClMemory::unmap(Enqueue to, void* mapped, Range /*range*/, zcopy_access /*host_access*/) {
  check(clEnqueueUnmapMemObject(to.queue.get(), mem(), mapped, 0, nullptr, to.event()),
        "clEnqueueUnmapMemObject");
}

void ClMemory::when_destroyed(std::function<void()> then) const {
  using Action = std::function<void()>;
  auto action = std::make_unique<Action>(std::move(then));
  const auto run = [](cl_mem, void* data) {
    const std::unique_ptr<Action> owned(static_cast<Action*>(data));
    ignoring_failure(*owned);
  };
  check(clSetMemObjectDestructorCallback(mem(), run, action.get()),
        "clSetMemObjectDestructorCallback");
  [[maybe_unused]] const Action* owned_by_callback = action.release();
}

}  // namespace zcopy::core
