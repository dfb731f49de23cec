// Streams with their copies and pools, and the pipeline.
#include <nanobind/stl/tuple.h>

#include "native.hpp"

namespace zcopy::python {
namespace {

// A native buffer, which cannot be released meanwhile, or else an array.
class Memory {
 public:
  explicit Memory(nb::handle given) {
    if (!nb::isinstance<PyBuffer>(given)) {
      host = bytes_of(given).data();
      return;
    }
    Shared<Buffer>& shared = nb::cast<PyBuffer&>(given).buffer;
    buffer = shared.get().get();
    use_ = std::make_unique<Shared<Buffer>::Use>(shared);
  }

  zcopy_location location() const {
    return buffer != nullptr ? zcopy_at_buffer(buffer, 0, 0) : at(host);
  }

  zcopy_buffer* buffer = nullptr;
  void* host = nullptr;

 private:
  std::unique_ptr<Shared<Buffer>::Use> use_;
};

// Python may free an array at any time, so only a copy between buffers stays in flight.
uintptr_t stream_copy(const Stream& stream, nb::handle to, nb::handle from, size_t bytes) {
  const Memory target(to);
  const Memory source(from);
  const nb::gil_scoped_release unlocked;
  Event done = stream.copy_async(target.location(), source.location(), bytes);
  if (target.buffer == nullptr || source.buffer == nullptr) done.wait();
  return to_int(done.detach());
}

// Each array is its memory, the bytes of an item and the device's access.
void run_pipeline(Shared<Pipeline>& pipeline,
                  const std::vector<std::tuple<nb::object, size_t, unsigned>>& given, size_t items,
                  const nb::callable& enqueue) {
  std::vector<Memory> memories;
  std::vector<zcopy_pipeline_array> arrays;
  for (const auto& [memory, item_bytes, access] : given) {
    const Memory& last = memories.emplace_back(memory);
    arrays.push_back({last.host, last.buffer, item_bytes, static_cast<zcopy_access>(access)});
  }
  pipeline.alone_without_gil([&](Pipeline& running) {
    running.run(arrays, items, [&](const zcopy_chunk& chunk) {
      const nb::gil_scoped_acquire locked;
      std::vector<nb::object> lent;
      const std::shared_ptr<void> ending(nullptr, [&](void*) {
        for (const nb::object& object : lent) expire(object);
      });
      for (cl_mem mem : std::span(chunk.mems, arrays.size()))
        lent.push_back(pyopencl_object_of(mem));
      enqueue(to_int(chunk.queue), lent, chunk.first_item, chunk.items);
    });
  });
}

}  // namespace

void define_streams(nb::module_& module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<const Workspace&>())
      .def_static("adopt",
                  [](const Workspace& workspace, uintptr_t queue) {
                    return Stream::adopt(workspace, from_int<cl_command_queue>(queue));
                  })
      .def("queue", [](const Stream& self) { return to_int(self.queue()); })
      .def(
          "join",
          [](const Stream& self, const std::vector<uintptr_t>& events) {
            return to_int(self.join(events_from(events)).detach());
          },
          WithoutGil())
      .def("take_buffer",
           [](const Stream& self, PyBuffer& given) {
             given.buffer.without_gil([&](const Buffer& buffer) { self.take(buffer); });
           })
      .def("take_io",
           [](const Stream& self, nb::handle given) {
             io_of(given).alone_without_gil([&](Io& io) { self.take(io); });
           })
      .def("copy", stream_copy)
      .def("wait", &Stream::wait, WithoutGil());

  nb::class_<Pool>(module, "Pool")
      .def("__init__",
           [](Pool* self, const Workspace& workspace, size_t limit_bytes) {
             PoolOptions options;
             options.limit_bytes = limit_bytes;
             new (self) Pool(workspace, options);
           })
      .def("allocate",
           [](const Pool& self, const Stream& stream, size_t bytes) {
             Buffer buffer = [&] {
               const nb::gil_scoped_release unlocked;
               return self.allocate(stream, bytes);
             }();
             return PyBuffer(nb::none(), std::move(buffer), false);
           })
      .def("trim", &Pool::trim, WithoutGil())
      .def("usage", [](const Pool& self) {
        const zcopy_pool_usage usage = self.usage();
        return nb::make_tuple(usage.bytes_in_use, usage.bytes_held, usage.peak_bytes_held,
                              usage.allocations, usage.reuses);
      });

  nb::class_<Shared<Pipeline>>(module, "Pipeline")
      .def("__init__",
           [](Shared<Pipeline>* self, const Workspace& workspace, size_t chunk_items,
              size_t streams) {
             PipelineOptions options;
             options.chunk_items = chunk_items;
             options.streams = streams;
             new (self) Shared(Pipeline(workspace, options));
           })
      .def("run", run_pipeline);
}

}  // namespace zcopy::python
