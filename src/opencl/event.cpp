#include "opencl/event.hpp"

namespace zcopy::core {

cl_int status_of(cl_event event) {
  cl_int status = CL_COMPLETE;
  const cl_int code =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  if (code == kNvidiaKernelCrashed) return code;
  check(code, "clGetEventInfo");
  return status;
}

cl_command_queue queue_of(cl_event event) {
  return info<cl_command_queue>(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
}

bool has_failed(cl_event event) { return status_of(event) < 0; }

// Only the wait, which returns at once, makes the command's effects visible to the host.
bool has_completed(cl_event event) {
  return status_of(event) == CL_COMPLETE && clWaitForEvents(1, &event) == CL_SUCCESS;
}

// It waits for the same reason. The command is over even if that wait fails.
bool has_ended(cl_event event) {
  const cl_int status = status_of(event);
  if (status == CL_COMPLETE) clWaitForEvents(1, &event);
  return status <= CL_COMPLETE;
}

void throw_if_failed(Events events) {
  for (cl_event event : events) {
    if (const cl_int status = status_of(event); status < 0) fail_command(status);
  }
}

void flush_queue_of(cl_event event, cl_command_queue except) {
  // The queue of a command that has been submitted may be gone.
  cl_command_queue queue = status_of(event) == CL_QUEUED ? queue_of(event) : nullptr;
  if (queue != nullptr && queue != except) check(clFlush(queue), "clFlush");
}

bool is_user_event(cl_event event) {
  return info<cl_command_type>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_USER;
}

Event create_user_event(cl_context context) {
  return Event(checked("clCreateUserEvent", clCreateUserEvent, context));
}

void end_user_event(const Event& event, bool succeeded) {
  const cl_int status = succeeded ? CL_COMPLETE : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  check(clSetUserEventStatus(event.get(), status), "clSetUserEventStatus");
}

}  // namespace zcopy::core
