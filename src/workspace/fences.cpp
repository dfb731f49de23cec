#include "workspace/fences.hpp"

#include <algorithm>
#include <array>

#include "base/finally.hpp"
#include "opencl/later.hpp"

namespace zcopy::core {
namespace {

// A binary semaphore of cl_khr_semaphore. The driver keeps it for the commands that use it.
class Semaphore {
 public:
  Semaphore(cl_context context, const Device& device,
            std::vector<cl_semaphore_properties_khr> properties)
      : release_(device.function<clReleaseSemaphoreKHR_fn>("clReleaseSemaphoreKHR")) {
    // Newer than some of the headers that zcopy is built with.
    constexpr cl_semaphore_properties_khr kDeviceList = 0x2053;
    properties.insert(properties.end(), {CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR});
    if (info<cl_uint>(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES) > 1)
      properties.insert(properties.end(), {kDeviceList, address_of(device.id), 0});
    properties.push_back(0);
    constexpr const char* kCreate = "clCreateSemaphoreWithPropertiesKHR";
    raw = checked(kCreate, device.function<clCreateSemaphoreWithPropertiesKHR_fn>(kCreate), context,
                  properties.data());
  }
  Semaphore(const Semaphore&) = delete;
  ~Semaphore() { release_(raw); }

  cl_semaphore_khr raw = nullptr;

 private:
  clReleaseSemaphoreKHR_fn release_;
};

// The user event of an imported fence.
class FenceEvent final : public FenceWaiter {
 public:
  FenceEvent(Event event, std::shared_ptr<ContextQueues> queues)
      : event_(std::move(event)), queues_(std::move(queues)) {
    ++queues_->watchers;
  }
  ~FenceEvent() override { --queues_->watchers; }

  void end(bool succeeded) override { end_user_event(event_, succeeded); }

  // Drivers do not count the commands that wait for an event among its references. So once the user
  // has let go, markers show whether any queue is still held up.
  bool is_abandoned() override {
    if (info<cl_uint>(clGetEventInfo, event_.get(), CL_EVENT_REFERENCE_COUNT) > 1) return false;
    if (!markers_) {
      std::vector<Event> markers;
      for (const Work& work : queues_->all_work())
        markers.push_back(work.end ? work.end : work.queue->marker());
      markers_ = std::move(markers);
    }
    return std::ranges::all_of(*markers_,
                               [](const Event& marker) { return has_ended(marker.get()); });
  }

 private:
  Event event_;
  std::shared_ptr<ContextQueues> queues_;
  std::optional<std::vector<Event>> markers_;
};

}  // namespace

bool Fences::has_semaphores(cl_device_info handle_types) const {
  return device_.has_extension("cl_khr_external_semaphore_sync_fd") &&
         std::ranges::count(info_list<cl_uint>(clGetDeviceInfo, device_.id, handle_types),
                            cl_uint{CL_SEMAPHORE_HANDLE_SYNC_FD_KHR}) > 0;
}

template <class Command>
Event Fences::on_empty_queue(Command command) {
  std::list<Work> mine;
  std::unique_lock lock(mutex_);
  const auto idle =
      std::ranges::find_if(queues_, [](const Work& work) { return has_ended(work.end.get()); });
  if (idle != queues_.end()) mine.splice(mine.end(), queues_, idle);
  lock.unlock();
  if (!mine.empty() && has_failed(mine.front().end.get())) mine.clear();
  if (mine.empty()) mine.push_back({Queue::make_private(context_, device_.id), {}});
  Work& work = mine.front();
  command(*work.queue, work.end.out());
  work.queue->flush();
  Event done = work.end;
  lock.lock();
  queues_.splice(queues_.end(), mine);
  return done;
}

Event Fences::import_semaphore(int fd) {
  constexpr const char* kWait = "clEnqueueWaitSemaphoresKHR";
  const auto wait = device_.function<clEnqueueWaitSemaphoresKHR_fn>(kWait);
  // A successful import takes the descriptor.
  Descriptor copy = Descriptor::duplicate(fd);
  const Semaphore semaphore(
      context_, device_,
      {CL_SEMAPHORE_HANDLE_SYNC_FD_KHR, static_cast<cl_semaphore_properties_khr>(copy.get())});
  copy.detach();
  return on_empty_queue([&](const Queue& queue, cl_event* done) {
    check(wait(queue.get(), 1, &semaphore.raw, nullptr, 0, nullptr, done), kWait);
  });
}

int Fences::export_semaphore(cl_event event) {
  constexpr const char* kSignal = "clEnqueueSignalSemaphoresKHR";
  constexpr const char* kGet = "clGetSemaphoreHandleForTypeKHR";
  const auto signal = device_.function<clEnqueueSignalSemaphoresKHR_fn>(kSignal);
  const auto get = device_.function<clGetSemaphoreHandleForTypeKHR_fn>(kGet);
  const Semaphore semaphore(context_, device_,
                            {CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, CL_SEMAPHORE_HANDLE_SYNC_FD_KHR,
                             CL_SEMAPHORE_EXPORT_HANDLE_TYPES_LIST_END_KHR});
  on_empty_queue([&](const Queue& queue, cl_event* done) {
    check(signal(queue.get(), 1, &semaphore.raw, nullptr, 1, &event, done), kSignal);
  });
  int fd = -1;
  check(get(semaphore.raw, device_.id, CL_SEMAPHORE_HANDLE_SYNC_FD_KHR, sizeof fd, &fd, nullptr),
        kGet);
  return fd;
}

Event Fences::import_fence(int fd) {
  Event event;
  // If the driver refuses, the thread can still wait.
  logging_failure("importing a fence as a semaphore", [&] {
    if (has_semaphores(CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR) && is_sync_file(fd))
      event = import_semaphore(fd);
  });
  if (event) return event;
  if (fd != -1) return watched(fd, false);
  event = create_user_event(context_);
  end_user_event(event, true);
  return event;
}

void Fences::follow_dma_buf(const Queue& queue, int fd, bool writing) {
  if (is_dma_buf_idle(fd, writing)) return;
  const Event idle = watched(fd, writing);
  queue.barrier(std::array{idle.get()});
}

Event Fences::watched(int fd, bool for_writing) {
  Event event = create_user_event(context_);
  watch_fence(Descriptor::duplicate(fd), for_writing,
              std::make_unique<FenceEvent>(event, ContextQueues::of(context_)));
  return event;
}

std::pair<Descriptor, bool> Fences::export_fence(cl_event event) {
  if (info<cl_context>(clGetEventInfo, event, CL_EVENT_CONTEXT) != context_) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the event belongs to another OpenCL context; pass a workspace of that context");
  }
  flush_queue_of(event);
  // The driver may give -1 for an event that has ended, which poll() would wait on for ever.
  int fd = -1;
  logging_failure("exporting an event as a semaphore", [&] {
    if (has_semaphores(CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR) && !has_failed(event))
      fd = export_semaphore(event);
  });
  if (fd >= 0) return {Descriptor::own(fd), true};

  Descriptor signal = Descriptor::signal();
  const auto ours = std::make_shared<Descriptor>(Descriptor::duplicate(signal.get()));
  const auto raises = std::make_shared<Finally>([ours] { ours->raise(); });
  if (!has_ended(event))
    keep_until_complete(Event::retain(event), raises, device_.has(Quirk::kCallbackDeadlock));
  return {std::move(signal), false};
}

}  // namespace zcopy::core
