// Imitates the queues of cl_qcom_recordable_queues, which take only launches, with no events, and
// run none. clEnqueueRecordingTEST replays the launches of such a queue on another.
#include <map>
#include <mutex>
#include <string_view>

#include "layer/layer.hpp"

namespace zcopy::test::recordings {
namespace {

constexpr cl_command_queue_properties kRecordable = 1U << 30;

cl_icd_dispatch next;

struct Launch {
  cl_kernel kernel;
  size_t items;
};

std::mutex mutex;
auto& recordings = *new std::map<cl_command_queue, std::vector<Launch>>;

// Null for an ordinary queue.
std::vector<Launch>* recording_of(cl_command_queue queue) {
  const std::scoped_lock lock(mutex);
  const auto found = recordings.find(queue);
  return found != recordings.end() ? &found->second : nullptr;
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* code) {
  cl_command_queue queue =
      next.clCreateCommandQueue(context, device, properties & ~kRecordable, code);
  if ((properties & kRecordable) == 0) return queue;
  // Its address must never become another queue's.
  next.clRetainCommandQueue(queue);
  const std::scoped_lock lock(mutex);
  recordings[queue];
  return queue;
}

cl_int queue_info(cl_command_queue queue, cl_command_queue_info name, size_t capacity, void* out,
                  size_t* out_bytes) {
  if (name == CL_QUEUE_PROPERTIES && recording_of(queue) != nullptr)
    return tools::answer(kRecordable, capacity, out, out_bytes);
  return next.clGetCommandQueueInfo(queue, name, capacity, out, out_bytes);
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
              const size_t* items, const size_t* group, cl_uint waits, const cl_event* wait_list,
              cl_event* event) {
  std::vector<Launch>* recording = recording_of(queue);
  if (recording == nullptr)
    return next.clEnqueueNDRangeKernel(queue, kernel, axes, offset, items, group, waits, wait_list,
                                       event);
  if (waits > 0 || event != nullptr) return CL_INVALID_OPERATION;
  recording->push_back({kernel, *items});
  return CL_SUCCESS;
}

cl_int replay(cl_command_queue queue, cl_command_queue recorded) {
  for (const auto& [kernel, items] : *recording_of(recorded))
    next.clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr);
  return CL_SUCCESS;
}

}  // namespace

void install(cl_icd_dispatch& table) {
  next = table;
  table.clCreateCommandQueue = create_queue;
  table.clGetCommandQueueInfo = queue_info;
  table.clEnqueueNDRangeKernel = launch;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    return std::string_view(name) == "clEnqueueRecordingTEST"
               ? reinterpret_cast<void*>(replay)
               : next.clGetExtensionFunctionAddressForPlatform(platform, name);
  };
}

}  // namespace zcopy::test::recordings
