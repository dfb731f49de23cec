#include "workspace/workspace.hpp"

#include <array>
#include <cstdlib>

#include "memory/svm.hpp"
#include "opencl/fork.hpp"
#include "opencl/selection.hpp"

namespace zcopy::core {
namespace {

constexpr size_t kPinnedBudget = size_t{64} << 20;

cl_command_queue_properties profiling() { return tracing() ? CL_QUEUE_PROFILING_ENABLE : 0; }

Policy environment_policy() {
  const char* text = std::getenv("ZCOPY_FORCE_STAGING");
  const std::string_view value = text != nullptr ? text : "";
  if (!value.empty() && value != "0" && value != "1") {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "ZCOPY_FORCE_STAGING is '", value, "'; set it to 1 or 0");
  }
  return {.force_staging = value == "1"};
}

}  // namespace

std::shared_ptr<Workspace> Workspace::create(const zcopy_workspace_options& options) {
  cl_device_id device =
      options.device_id != nullptr ? options.device_id : select_device(options.device);
  auto* platform = info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  const Context context(
      checked("clCreateContext", clCreateContext, properties.data(), 1, &device, nullptr, nullptr));
  const QueueHandle queue =
      create_queue(context.get(), device, options.queue_properties | profiling());
  auto workspace = std::make_shared<Workspace>(queue.get(), options);
  workspace->queue()->mark_own();
  return workspace;
}

Workspace::Workspace(cl_command_queue queue, const zcopy_workspace_options& options)
    : policy_(overridden(environment_policy(), options)),
      context_(Context::retain(info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT))),
      device_(info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE)),
      queue_(Queue::make(QueueHandle::retain(queue), counters_)),
      probe_(context_.get(), device_),
      pinned_(context_.get(), device_.id,
              options.pinned_budget != 0 ? options.pinned_budget : kPinnedBudget, *counters_) {
  note_driver_use();
  sub_buffer_alignment_ = device_.base_alignment;
  for (cl_device_id other :
       info_list<cl_device_id>(clGetContextInfo, context(), CL_CONTEXT_DEVICES)) {
    const size_t bits = info<cl_uint>(clGetDeviceInfo, other, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    sub_buffer_alignment_ = std::max(sub_buffer_alignment_, bits / 8);
  }
}

Workspace::~Workspace() { free_orphaned_svm(); }

std::shared_ptr<Queue> Workspace::make_queue() const {
  const auto inherited =
      info<cl_command_queue_properties>(clGetCommandQueueInfo, queue_->get(), CL_QUEUE_PROPERTIES) &
      CL_QUEUE_PROFILING_ENABLE;
  auto queue = Queue::make(create_queue(context(), device_.id, inherited | profiling()), counters_);
  queue->mark_own();
  return queue;
}

std::shared_ptr<Queue> Workspace::adopt_queue(cl_command_queue queue) const {
  if (info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) != context() ||
      info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE) != device_.id) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the queue has another context or device than the workspace; make a workspace of it with "
         "zcopy_workspace_adopt");
  }
  auto adopted =
      queue == queue_->get() ? queue_ : Queue::make(QueueHandle::retain(queue), counters_);
  if (!adopted->in_order()) {
    fail(ZCOPY_ERROR_UNSUPPORTED, "the queue is out of order; a stream needs an in-order queue");
  }
  return adopted;
}

}  // namespace zcopy::core
