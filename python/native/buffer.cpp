// zcopy._native.Buffer.
#include "native.hpp"

namespace zcopy::python {
namespace {

template <class Make>
PyBuffer make_without_gil(nb::handle owner, Make make) {
  Buffer buffer;
  {
    const nb::gil_scoped_release unlocked;
    buffer = make();
  }
  return {nb::borrow(owner), Shared(std::move(buffer))};
}

nb::object map(nb::pointer_and_handle<PyBuffer> self, unsigned access,
               const std::vector<uintptr_t>& after) {
  const std::span bytes = self.p->buffer.without_gil([&](const Buffer& buffer) {
    for (cl_event event : events_from(after)) {
      clRetainEvent(event);
      Event(event).wait();
    }
    void* data = nullptr;
    check(zcopy_buffer_map(buffer.get(), static_cast<zcopy_access>(access), &data));
    return std::span(static_cast<std::byte*>(data), buffer.size());
  });
  return array_over(bytes.data(), bytes.size(), access != ZCOPY_READ, self.h);
}

}  // namespace

void define_buffer(nb::module_& module) {
  nb::class_<BufferOptions>(module, "BufferOptions")
      .def("__init__",
           [](BufferOptions* self, unsigned use, size_t kernel_alignment, bool require_in_place) {
             new (self) BufferOptions(static_cast<zcopy_use>(use));
             self->kernel_alignment = kernel_alignment;
             self->require_in_place = require_in_place ? 1 : 0;
           });

  nb::class_<PyBuffer>(module, "Buffer")
      .def_static("wrap",
                  [](const Workspace& workspace, nb::handle array, unsigned access,
                     const BufferOptions& options) {
                    const std::span bytes = bytes_of(array);
                    return make_without_gil(array, [&] {
                      return Buffer::wrap(workspace, bytes, static_cast<zcopy_access>(access),
                                          options);
                    });
                  })
      .def_static("allocate",
                  [](const Workspace& workspace, size_t bytes, unsigned access,
                     const BufferOptions& options) {
                    return make_without_gil(nb::none(), [&] {
                      return Buffer::allocate(workspace, bytes, static_cast<zcopy_access>(access),
                                              options);
                    });
                  })
      .def_static("adopt",
                  [](const Workspace& workspace, uintptr_t mem, nb::handle owner) {
                    return make_without_gil(
                        owner, [&] { return Buffer::adopt(workspace, from_int<cl_mem>(mem)); });
                  })
      .def("view",
           [](nb::pointer_and_handle<PyBuffer> self, size_t offset, size_t bytes) {
             return PyBuffer{nb::borrow(self.h), Shared(self.p->buffer.get().view(offset, bytes))};
           })
      .def("handle", [](PyBuffer& self) { return to_int(self.buffer.get().get()); })
      .def("size", [](PyBuffer& self) { return self.buffer.get().size(); })
      .def("mem", [](PyBuffer& self) { return to_int(self.buffer.get().mem()); })
      .def("placement",
           [](PyBuffer& self) {
             const Buffer& buffer = self.buffer.get();
             return std::pair(zcopy_placement_name(buffer.placement()), buffer.placement_reason());
           })
      .def("unbind",
           [](PyBuffer& self) {
             self.buffer.without_gil([](const Buffer& buffer) { buffer.unbind(); });
           })
      .def("ownership",
           [](PyBuffer& self) {
             const zcopy_ownership found =
                 self.buffer.without_gil([](const Buffer& buffer) { return buffer.ownership(); });
             return nb::make_tuple(zcopy_owner_name(found.owner), found.is_bound != 0,
                                   found.open_maps, found.open_runs);
           })
      .def("check_action",
           [](PyBuffer& self, unsigned action) {
             self.buffer.without_gil([&](const Buffer& buffer) {
               if (const auto refusal = buffer.refusal(static_cast<zcopy_action>(action)))
                 throw Error(*refusal);
             });
           })
      .def("map", map)
      .def("unmap",
           [](PyBuffer& self) {
             self.buffer.without_gil(
                 [](const Buffer& buffer) { check(zcopy_buffer_unmap(buffer.get())); });
           })
      .def("release",
           [](PyBuffer& self) { self.buffer.release([](Buffer buffer) { buffer.release(); }); });
}

}  // namespace zcopy::python
