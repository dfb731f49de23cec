// Steps that renew queues, order them, and put buffers and ios on others.
#include "model/world.hpp"

namespace zcopy::model {

Stream World::new_stream() {
  zcopy_stream* stream = nullptr;
  if (one_in(4)) {
    const cl::CommandQueue queue(tools::context_of(rig_.in_order),
                                 cl::Device(rig_.in_order.device(), true));
    check(zcopy_stream_adopt(rig_.in_order.get(), queue(), &stream));
  } else {
    check(zcopy_stream_create(rig_.in_order.get(), &stream));
  }
  return Stream(stream);
}

Workspace World::new_workspace() {
  zcopy_workspace* workspace = nullptr;
  WorkspaceOptions options;
  options.retains_handles = 1;
  check(zcopy_workspace_adopt(new_stream().queue(), &options, &workspace));
  return Workspace(workspace);
}

Pool World::new_pool() {
  zcopy_pool* pool = nullptr;
  check(zcopy_pool_create(rig_.in_order.get(), nullptr, &pool));
  return Pool(pool);
}

void World::renew_stream() {
  Stream& stream = streams_[below(2)];
  call(text("release the stream of ", name_of(queue_of(stream))), {}, Blocks::kMaybe, [&] {
    zcopy_stream_release(stream.detach());
    stream = new_stream();
    if (one_in(3)) {
      zcopy_pool_release(pool_.detach());
      pool_ = new_pool();
    }
    return one_in(3) ? zcopy_pool_trim(pool_.get(), 0) : ZCOPY_OK;
  });
}

void World::renew_workspace() {
  call(text("release the workspace of ", name_of(queue_of(second_.get()))), {}, Blocks::kMaybe,
       [&] {
         zcopy_workspace_release(second_.detach());
         second_ = new_workspace();
         return ZCOPY_OK;
       });
}

// A stream joins some work in flight, and the host waits for that work through the stream.
void World::join() {
  const Stream& stream = streams_[below(2)];
  const auto found = std::ranges::find_if(borrowed_, [&](const Borrowed& borrowed) {
    return borrowed.event && !borrowed.fence &&
           cl::Event(borrowed.event->get(), true).getInfo<CL_EVENT_CONTEXT>()() ==
               rig_.in_order.context();
  });
  if (found == borrowed_.end()) return;
  cl_event work = found->event->get();
  cl_event token = nullptr;
  call(text(name_of(queue_of(stream)), " joins the work on ", name_of(found->span)), {},
       Blocks::kNever, [&] { return zcopy_stream_join(stream.get(), 1, &work, &token); });
  found->event = std::make_shared<Event>(token);
  if (one_in(2)) return;
  call("wait for " + name_of(queue_of(stream)), {}, Blocks::kMaybe,
       [&] { return zcopy_stream_wait(stream.get()); });
  borrowed_.erase(found);
}

void World::take() {
  const Handle* handle = some_buffer();
  const Stream& stream = streams_[below(2)];
  if (handle == nullptr) return;
  Outcome outcome;
  outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
  outcome.refuse_if(handle->object().context != rig_.in_order.context(), ZCOPY_ERROR_WRONG_OWNER);
  const cl::CommandQueue queue = queue_of(stream);
  if (call(text(name_of(queue), " takes ", name_of(*handle)), outcome, Blocks::kNever,
           [&] { return zcopy_stream_take(stream.get(), handle->buffer); })) {
    handle->root->queue = queue;
  }
}

void World::set_stream() {
  Io& io = some_io();
  const Stream* stream = one_in(4) ? nullptr : &streams_[below(2)];
  const cl::CommandQueue queue = stream != nullptr ? queue_of(*stream) : io.first_queue;
  Outcome outcome;
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(context_of(queue)() != context_of(io.queue)(), ZCOPY_ERROR_WRONG_OWNER);
  if (call(text("put ", name_of(io), " on ", name_of(queue)), outcome, Blocks::kMaybe, [&] {
        return zcopy_io_set_stream(io.io, stream != nullptr ? stream->get() : nullptr);
      })) {
    io.queue = queue;
    waited_for(io);
  }
  // A ring's user launches on the slot's queue, as the model does on io.queue.
  if (io.slot != nullptr && io.slot->queue != io.queue())
    refuse("the slot of ", name_of(io), " does not have the io's queue");
}

}  // namespace zcopy::model
