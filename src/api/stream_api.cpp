// The entry points of zcopy/stream.h.
#include "api/boundary.hpp"
#include "stream/pool.hpp"
#include "stream/stream.hpp"

using namespace zcopy::core;

struct zcopy_stream {
  std::unique_ptr<Stream> core;
};
struct zcopy_pool {
  std::shared_ptr<Pool> core;
};

namespace {

Stream& stream_of(const zcopy_stream* stream) { return *required(stream, "the stream").core; }
Pool& pool_of(const zcopy_pool* pool) { return *required(pool, "the pool").core; }

}  // namespace

zcopy_status zcopy_stream_create(zcopy_workspace* workspace, zcopy_stream** out_stream) {
  return create(__func__, out_stream, [&] {
    return std::make_unique<Stream>(core_of(workspace), core_of(workspace)->make_queue());
  });
}

zcopy_status zcopy_stream_adopt(zcopy_workspace* workspace, cl_command_queue queue,
                                zcopy_stream** out_stream) {
  return create(__func__, out_stream, [&] {
    const auto& owner = core_of(workspace);
    return std::make_unique<Stream>(owner, owner->adopt_queue(non_null(queue, "the queue")));
  });
}

cl_command_queue zcopy_stream_queue(const zcopy_stream* stream) {
  return stream != nullptr ? stream->core->queue()->get() : nullptr;
}

zcopy_status zcopy_stream_join(zcopy_stream* stream, cl_uint wait_count,
                               const cl_event* wait_events, cl_event* out_event) {
  return with_optional_event(__func__, out_event, [&](Event* done) {
    Event joined = stream_of(stream).join(checked_events(wait_count, wait_events));
    if (done != nullptr) *done = std::move(joined);
  });
}

zcopy_status zcopy_stream_take(zcopy_stream* stream, zcopy_buffer* buffer) {
  return guarded(__func__, [&] { core_of(buffer)->hand_to(stream_of(stream).queue()); });
}

zcopy_status zcopy_stream_copy_async(zcopy_stream* stream, zcopy_location to, zcopy_location from,
                                     size_t row_bytes, size_t rows, cl_uint wait_count,
                                     const cl_event* wait_events, cl_event* out_event) {
  return with_optional_event(__func__, out_event, [&](Event* done) {
    const Stream& core = stream_of(stream);
    const Copy copy = checked_copy(core.workspace().context(), to, from, row_bytes, rows);
    const Events after = checked_events(wait_count, wait_events);
    throw_if_failed(after);
    for (const zcopy_buffer* buffer : {to.buffer, from.buffer}) {
      if (buffer != nullptr && buffer->core->workspace().context() == core.workspace().context())
        buffer->core->hand_to(core.queue());
    }
    Event unwanted;
    copy.run(core.workspace(), *core.queue(), after, done != nullptr ? done : &unwanted);
  });
}

zcopy_status zcopy_stream_free_buffer(zcopy_stream* stream, zcopy_buffer* buffer) {
  const zcopy_status status =
      buffer != nullptr && !buffer->borrowed ? zcopy_stream_take(stream, buffer) : ZCOPY_OK;
  return status != ZCOPY_OK ? status : zcopy_buffer_release(buffer);
}

zcopy_status zcopy_stream_wait(zcopy_stream* stream) {
  return guarded(__func__, [&] { stream_of(stream).wait(); });
}

void zcopy_stream_release(zcopy_stream* stream) { destroy(stream); }

zcopy_status zcopy_io_set_stream(zcopy_io* io, zcopy_stream* stream) {
  return guarded(__func__, [&] {
    required(io, "the io").core->set_queue(stream != nullptr ? stream->core->queue() : nullptr);
    if (io->slot != nullptr) io->slot->queue = io->core->queue()->get();
  });
}

zcopy_status zcopy_pool_create(zcopy_workspace* workspace, const zcopy_pool_options* options,
                               zcopy_pool** out_pool) {
  return create(__func__, out_pool, [&] {
    const zcopy_pool_options known = read_options(options);
    zcopy_buffer_options for_blocks = read_options(known.buffer_options);
    if (known.buffer_options == nullptr) for_blocks.use = ZCOPY_USE_INTERMEDIATE;
    return Pool::create(core_of(workspace), known.limit_bytes, for_blocks);
  });
}

zcopy_status zcopy_pool_allocate(zcopy_pool* pool, zcopy_stream* stream, size_t bytes,
                                 zcopy_buffer** out_buffer) {
  return create(__func__, out_buffer,
                [&] { return pool_of(pool).allocate(stream_of(stream).queue(), bytes); });
}

zcopy_status zcopy_pool_trim(zcopy_pool* pool, size_t keep_bytes) {
  return guarded(__func__, [&] { pool_of(pool).trim(keep_bytes); });
}

zcopy_status zcopy_query_pool_usage(const zcopy_pool* pool, zcopy_pool_usage* out_usage) {
  return guarded(__func__, [&] { write_report(out_usage, pool_of(pool).usage()); });
}

void zcopy_pool_release(zcopy_pool* pool) { destroy(pool); }
