// Streams with their copies and pools, and the pipeline.
#include "io.hpp"

namespace zcopy::python {
namespace {

// A native buffer, which cannot be released meanwhile, or else an array.
class Operand {
 public:
  explicit Operand(nb::handle given) : given_(given) {
    if (!nb::isinstance<PyBuffer>(given)) {
      host = first_element(given);
      hold_ = hold_of(given);
      return;
    }
    Shared<Buffer>& shared = nb::cast<PyBuffer&>(given).buffer;
    buffer = shared.get().get();
    use_ = std::make_unique<Shared<Buffer>::Use>(shared);
  }
  Operand(Operand&&) noexcept = default;
  ~Operand() { retire_loans(loans_, host, hold_); }

  zcopy_location location(size_t pitch) const {
    return buffer != nullptr ? zcopy_at_buffer(buffer, 0, pitch) : at(host, pitch);
  }

  // A PyOpenCL object for a chunk's cl_mem, which is over the memory or is the pipeline's own.
  nb::object lend(cl_mem mem) {
    if (buffer != nullptr) return nb::cast<PyBuffer&>(given_).lend(mem);
    void* address = nullptr;
    clGetMemObjectInfo(mem, CL_MEM_HOST_PTR, sizeof address, &address, nullptr);
    const bool is_over_array = to_int(address) - to_int(host) < bytes_of(given_).size();
    return loans_.lend(mem, is_over_array ? mem : nullptr);
  }

  zcopy_buffer* buffer = nullptr;
  void* host = nullptr;

 private:
  nb::handle given_;
  nb::object hold_;
  std::unique_ptr<Shared<Buffer>::Use> use_;
  Loans loans_;
};

// The bytes in a row, the number of rows, the target's pitch and the source's.
using CopyForm = std::tuple<size_t, size_t, size_t, size_t>;

void copy_now(const Workspace& workspace, nb::handle to, nb::handle from, const CopyForm& form) {
  const auto [row_bytes, rows, to_pitch, from_pitch] = form;
  const Operand target(to);
  const Operand source(from);
  const GilReleased unlocked;
  copy(workspace, target.location(to_pitch), source.location(from_pitch), row_bytes, rows);
}

// Python may free an array at any time, so only a copy between buffers stays in flight.
uintptr_t copy_on_stream(const Stream& stream, nb::handle to, nb::handle from,
                         const CopyForm& form) {
  const auto [row_bytes, rows, to_pitch, from_pitch] = form;
  const Operand target(to);
  const Operand source(from);
  const GilReleased unlocked;
  Event done =
      stream.copy_async(target.location(to_pitch), source.location(from_pitch), row_bytes, rows);
  if (target.buffer == nullptr || source.buffer == nullptr) done.wait();
  return to_int(done.detach());
}

void wait_for_stream(const Stream& stream, Waiter& waiter) {
  const Wait wait(waiter);
  if (wait.is_interruptible()) wait.until(marker_on(stream.queue()).get());
  stream.wait();
}

void take_io(const Stream& stream, PyIo& given) {
  given.after_run([&](Io& io) { stream.take(io); });
  given.queue = stream.queue();
  given.is_on_stream = true;
}

// Each array is its memory, the bytes of an item and the device's access.
void run_pipeline(Shared<Pipeline>& pipeline,
                  const std::vector<std::tuple<nb::object, size_t, unsigned>>& given, size_t items,
                  const nb::callable& enqueue) {
  std::vector<Operand> operands;
  std::vector<zcopy_pipeline_array> arrays;
  for (const auto& [memory, item_bytes, access] : given) {
    const Operand& last = operands.emplace_back(memory);
    arrays.push_back({last.host, last.buffer, item_bytes, zcopy_access{access}});
  }
  pipeline.alone_without_gil([&](Pipeline& running) {
    running.run(arrays, items, [&](const zcopy_chunk& chunk) {
      const GilHeld locked;
      nb::list mems;
      for (size_t i = 0; i < operands.size(); ++i) mems.append(operands[i].lend(chunk.mems[i]));
      enqueue(to_int(chunk.queue), mems, chunk.first_item, chunk.items);
    });
  });
}

}  // namespace

void define_streams(nb::module_& module) {
  module.def("copy", copy_now);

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
      .def("marker", [](const Stream& self) { return marker_on(self.queue()); })
      .def("take_buffer",
           [](const Stream& self, PyBuffer& given) {
             given.buffer.without_gil([&](const Buffer& buffer) { self.take(buffer); });
           })
      .def("take_io", take_io)
      .def("copy", copy_on_stream)
      .def("wait", wait_for_stream, WithoutGil());

  nb::class_<Pool>(module, "Pool")
      .def("__init__",
           [](Pool* self, const Workspace& workspace, size_t limit_bytes) {
             PoolOptions options;
             options.limit_bytes = limit_bytes;
             new (self) Pool(workspace, options);
           })
      .def("allocate",
           [](const Pool& self, const Stream& stream, size_t bytes) {
             return PyBuffer(nb::none(), without_gil([&] { return self.allocate(stream, bytes); }),
                             false);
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
