// The step that sends one array through a pipeline in chunks, to be observed or updated.
#include "model/world.hpp"

namespace zcopy::model {

void World::pipeline() {
  Handle* handle = one_in(3) ? some_handle(&Handle::is_plain) : nullptr;
  Span span = handle != nullptr ? handle->span : some_host_memory();
  const auto in_flight = std::ranges::find_if(borrowed_, [](const Borrowed& borrowed) {
    return borrowed.io != nullptr && borrowed.span.memory->is_block();
  });
  if (one_in(2) && handle == nullptr && in_flight != borrowed_.end()) span = in_flight->span;
  const bool writing = !span.memory->constant && one_in(2);
  zcopy_workspace* workspace = some_workspace();
  zcopy_pipeline_options options = ZCOPY_PIPELINE_OPTIONS_INIT;
  options.chunk_items = one_in(2) ? 0 : 512;
  Outcome outcome;
  if (handle != nullptr) {
    const Object& object = handle->object();
    if (!runs_over(object.span).empty() || object.was_shared || !may_change(object) ||
        !regions_of(object).empty() || !other_imports(object).empty()) {
      return;
    }
    outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
    outcome.add(bind_outcome(nullptr, object.device_access, true, writing));
    if (outcome.may_succeed) await(object.span, false);
    if (outcome.may_succeed) await_other_users(*handle, span);
  } else {
    if (is_between_rows(span)) return;
    outcome.refuse_if(device_has(span, writing), ZCOPY_ERROR_OVERLAP);
    for (const Object* object : objects_over(span)) {
      if (outcome.may_succeed && (object->has_writers || object->has_readers)) return;
    }
    for (const Handle& other : handles_) {
      // A map that the host has not used may still be on its way.
      if (other.map && other.span.memory == span.memory && outcome.may_succeed &&
          !other.map->touched) {
        return;
      }
    }
    // zcopy itself orders the pipeline after runs in flight.
    if (outcome.may_succeed) await(span, false);
  }

  const zcopy_pipeline_array array{handle != nullptr ? nullptr : span.host(),
                                   handle != nullptr ? handle->buffer : nullptr, 1,
                                   writing ? ZCOPY_READ_WRITE : ZCOPY_READ};
  using Enqueue = std::function<void(const zcopy_chunk&)>;
  Enqueue enqueue = [&](const zcopy_chunk& chunk) {
    enqueue_kernel(cl::CommandQueue(chunk.queue, true),
                   plane_argument(set_mem(chunk.mems[0]), one_row(0, chunk.items)),
                   {span.part(chunk.first_item, chunk.items)}, array.device_access, "a chunk");
  };
  const auto callback = [](const zcopy_chunk* chunk, void* data) {
    (*static_cast<Enqueue*>(data))(*chunk);
    return ZCOPY_OK;
  };
  if (!call(text("pipeline ", name_of(span), handle != nullptr ? " of " + name_of(*handle) : "",
                 " to ", zcopy_access_name(array.device_access)),
            outcome, Blocks::kMaybe, [&] {
              zcopy_pipeline* pipeline = nullptr;
              check(zcopy_pipeline_create(workspace, &options, &pipeline));
              const zcopy_status status =
                  zcopy_pipeline_run(pipeline, &array, 1, span.bytes, callback, &enqueue);
              zcopy_pipeline_release(pipeline);
              return status;
            })) {
    return;
  }
  forget_steady_runs();
  if (writing) compare_host("the pipeline's output", span);
  if (handle != nullptr) return bound(*handle->root);
  for (Object* object : objects_over(span)) object->stale |= writing && object->was_shared;
}

}  // namespace zcopy::model
