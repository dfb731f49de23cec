// Steps that hold work back, behind user events and fences.
#include "model/world.hpp"

namespace zcopy::model {

// An imported fence, or now and then a gate of its own, for the call to wait for.
std::vector<cl_event> World::some_events(const cl::CommandQueue& queue) {
  const bool wants_gate = one_in(5);
  const auto fence = std::ranges::find_if(unused_fences_, [&](const cl::Event& event) {
    return event.getInfo<CL_EVENT_CONTEXT>()() == context_of(queue)();
  });
  if (fence != unused_fences_.end()) {
    note("the next call waits for a fence");
    kept_events_.push_back(*fence);
    unused_fences_.erase(fence);
  } else if (wants_gate) {
    note("the next call waits for a gate");
    kept_events_.push_back(rig_.gates.add(context_of(queue)));
  } else {
    return {};
  }
  return {kept_events_.back()()};
}

void World::hold_back(const cl::CommandQueue& queue, const cl::Event& gate) {
  note(text("hold back ", name_of(queue)));
  const std::vector<cl::Event> after{gate};
  queue.enqueueBarrierWithWaitList(&after);
  // On PoCL, a barrier with a wait list lets later commands overtake the barrier before it.
  if (queue() == rig_.out_of_order.queue()) queue.enqueueBarrierWithWaitList();
}

void World::hold_back(const cl::CommandQueue& queue) {
  hold_back(queue, rig_.gates.add(context_of(queue)));
}

void World::gate() { hold_back(some_queue()); }

void World::open_gates() {
  note("open the gates");
  rig_.gates.open();
}

void World::import_fence() {
  // A real driver would not take an eventfd for a sync file.
  const cl::Device device(rig_.in_order.device(), true);
  const bool driver_waits =
      device.getInfo<CL_DEVICE_EXTENSIONS>().find("semaphore_sync_fd") != std::string::npos;
  if (!kHasDescriptors || (driver_waits && test::layer() == nullptr)) return;
  const cl::CommandQueue queue = some_queue();
  const auto fence = std::make_shared<Fence>();
  cl::Event event;
  call("import a fence", {}, Blocks::kNever, [&] {
    return zcopy_fence_import(workspace_in(context_of(queue)()), fence->fd(), &event());
  });
  rig_.gates.add(fence);
  // zcopy may give up a fence whose event has been released.
  kept_events_.push_back(event);
  if (one_in(2)) return hold_back(queue, event);
  unused_fences_.push_back(event);
}

// From now on the host learns through a descriptor when some work in flight has ended.
void World::export_fence() {
  const auto found = std::ranges::find_if(
      borrowed_, [](const Borrowed& borrowed) { return borrowed.event && !borrowed.fence; });
  if (!kHasDescriptors || found == borrowed_.end()) return;
  const cl::Event event(found->event->get(), true);
  int fd = -1;
  call("export the event that frees " + name_of(found->span), {}, Blocks::kNever, [&] {
    return zcopy_fence_export(workspace_in(event.getInfo<CL_EVENT_CONTEXT>()()), event(), &fd,
                              nullptr);
  });
  const auto fence = std::make_shared<Fence>(fd);
  for (Borrowed& borrowed : borrowed_) {
    if (borrowed.event == found->event) borrowed.fence = fence;
  }
}

}  // namespace zcopy::model
