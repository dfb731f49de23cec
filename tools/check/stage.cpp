#include "check/stage.hpp"

#include "check/state.hpp"

namespace zcopy::checker {
namespace {

bool drains(cl_command_queue queue) {
  return await_turn(queue, 0, nullptr, is_thorough() ? 600 : 30);
}

}  // namespace

void require(cl_int code) {
  if (code != CL_SUCCESS)
    throw Cancelled{"a launch was not rehearsed, as the driver refused a step"};
}

Stage::Stage(cl_command_queue beside)
    : context_(info<cl_context>(next.clGetCommandQueueInfo, beside, CL_QUEUE_CONTEXT)),
      device_(info<cl_device_id>(next.clGetCommandQueueInfo, beside, CL_QUEUE_DEVICE)),
      queue_(make(next.clReleaseCommandQueue, next.clCreateCommandQueue, context_, device_,
                  CL_QUEUE_PROFILING_ENABLE)) {}

Stage::~Stage() {
  if (is_stuck_ || !drains(queue_)) return;
  for (; !cleanup_.empty(); cleanup_.pop_back()) cleanup_.back()();
}

void Stage::finish() {
  is_stuck_ = !drains(queue_);
  if (is_stuck_) throw Cancelled{"a rehearsal of a launch failed, or did not end"};
}

}  // namespace zcopy::checker
