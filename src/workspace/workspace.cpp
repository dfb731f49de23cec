#include "workspace/workspace.hpp"

#include <array>
#include <charconv>
#include <cstdlib>

#include "driver/selection.hpp"
#include "system/cuda_block.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kPinnedBudget = size_t{64} << 20;

cl_command_queue_properties profiling() { return tracing() ? CL_QUEUE_PROFILING_ENABLE : 0; }

// A number from the environment, or zero if it is not set.
size_t from_environment(const char* name, size_t most, const char* fix) {
  const char* given = std::getenv(name);
  const std::string_view text = given != nullptr ? given : "";
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size() || value > most)) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, name, " is '", text, "'; set it to ", fix);
  }
  return value;
}

size_t copy_threads(size_t asked) {
  constexpr size_t kMost = 64;
  if (asked == 0) asked = from_environment("ZCOPY_COPY_THREADS", kMost, "a number from 1 to 64");
  static const size_t usual = std::min(8U, std::thread::hardware_concurrency());
  return asked != 0 ? std::min(asked, kMost) : usual;
}

}  // namespace

std::shared_ptr<Workspace> Workspace::create(const zcopy_workspace_options& options) {
  load_opencl();
  cl_device_id device =
      options.device_id != nullptr ? options.device_id : select_device(options.device);
  auto* platform = info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  const Context context(
      checked("clCreateContext", clCreateContext, properties.data(), 1, &device, nullptr, nullptr));
  const QueueHandle queue =
      create_queue(context.get(), device, options.queue_properties | profiling());
  return std::make_shared<Workspace>(queue.get(), options, true);
}

Workspace::Workspace(cl_command_queue queue, const zcopy_workspace_options& options, bool own_queue)
    : policy_(overridden(
          {.force_staging = from_environment("ZCOPY_FORCE_STAGING", 1, "1 or 0") == 1}, options)),
      retains_handles_(options.retains_handles != 0),
      context_(Context::retain(info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT))),
      device_(info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE), options.quirks),
      queue_traits_{
          .events_are_in_order = !device_.has(Quirk::kEarlyMapEvents),
          .maps_count_late = device_.has(Quirk::kLateMapRecords),
          .distrusts_finish = device_.has(Quirk::kEarlyFinish) || device_.has(Quirk::kSilentFinish),
          .shuns_callbacks = device_.has(Quirk::kCallbackDeadlock),
          .needs_proxy_events = device_.has(Quirk::kFatalUserEvents),
          .pins_by_address = device_.has(Quirk::kPinsByAddress),
          .context_queues = ContextQueues::of(context())},
      queue_(queue_of(QueueHandle::retain(queue), own_queue)),
      probe_(context(), device_),
      pinned_(context(), device_.id,
              options.pinned_budget != 0 ? options.pinned_budget : kPinnedBudget,
              copy_threads(options.copy_threads), counters()) {
  note_driver_use();
  if (find_route(ZCOPY_ROUTE_CUDA_HOST)->sources(device_) != 0 && !policy_.force_staging)
    cuda_offer_ = offer_cuda_blocks();
  sub_buffer_alignment_ = device_.base_alignment;
  for (cl_device_id other :
       info_list<cl_device_id>(clGetContextInfo, context(), CL_CONTEXT_DEVICES)) {
    const size_t bits = info<cl_uint>(clGetDeviceInfo, other, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    sub_buffer_alignment_ = std::max(sub_buffer_alignment_, bits / 8);
  }
}

std::shared_ptr<Queue> Workspace::queue_of(QueueHandle handle, bool is_own) const {
  Queue::Traits traits = queue_traits_;
  traits.is_own = is_own;
  return Queue::make(std::move(handle), std::move(traits));
}

std::shared_ptr<Queue> Workspace::make_queue() const {
  const auto inherited =
      info<cl_command_queue_properties>(clGetCommandQueueInfo, queue_->get(), CL_QUEUE_PROPERTIES) &
      CL_QUEUE_PROFILING_ENABLE;
  return queue_of(create_queue(context(), device_.id, inherited | profiling()), true);
}

std::shared_ptr<Queue> Workspace::side_queue() {
  const std::scoped_lock lock(side_queue_mutex_);
  if (!side_queue_) {
    Queue::Traits traits = queue_traits_;
    traits.context_queues = nullptr;  // It runs no kernel of the user's.
    side_queue_ = Queue::make(create_queue(context(), device_.id), std::move(traits));
  }
  return side_queue_;
}

std::shared_ptr<Queue> Workspace::adopt_queue(cl_command_queue queue) const {
  if (info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) != context() ||
      info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE) != device_.id) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the queue has another context or device than the workspace; make a workspace of it with "
         "zcopy_workspace_adopt");
  }
  auto adopted = queue == queue_->get() ? queue_ : queue_of(QueueHandle::retain(queue), false);
  if (!adopted->in_order()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the queue is out of order; a stream needs an in-order queue");
  }
  return adopted;
}

}  // namespace zcopy::core
