// zcopy._native.Io.
#include <nanobind/stl/string.h>

#include "remembered.hpp"

namespace zcopy::python {
namespace {

struct PyIo {
  nb::dict bound;  // The array or buffer of each name. It comes first, so that it goes last.
  std::shared_ptr<Remembered> remembered;
  Shared<Io> io;
};

void bind_array(PyIo& self, const char* name, unsigned direction, nb::handle array,
                nb::handle owner) {
  const std::span bytes = bytes_of(array);
  self.io.alone_without_gil([&](Io& io) {
    if (direction == ZCOPY_READ) return io.set_input(name, bytes);
    direction == ZCOPY_READ_WRITE ? io.set_inout(name, bytes) : io.set_output(name, bytes);
  });
  self.bound[name] = array;
  if (!owner.is_none()) self.remembered->add(owner);
}

void bind_buffer(PyIo& self, const char* name, unsigned direction,
                 nb::pointer_and_handle<PyBuffer> given, size_t used) {
  const Buffer& buffer = given.p->buffer.get();
  const Shared<Buffer>::Use use(given.p->buffer);
  self.io.alone_without_gil([&](const Io& io) {
    const auto set = direction == ZCOPY_READ         ? zcopy_set_input_buffer
                     : direction == ZCOPY_READ_WRITE ? zcopy_set_inout_buffer
                                                     : zcopy_set_output_buffer;
    check(set(io.get(), name, buffer.get(), used));
  });
  self.bound[name] = given.h;
}

}  // namespace

void define_io(nb::module_& module) {
  nb::class_<PyIo>(module, "Io")
      .def("__init__",
           [](PyIo* self, const Workspace& workspace) {
             new (self) PyIo{{}, std::make_shared<Remembered>(), Shared(Io(workspace))};
           })
      .def("handle", [](PyIo& self) { return to_int(self.io.get().get()); })
      .def("bind_array", bind_array, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("use_new_stream",
           [](PyIo& self, const Workspace& workspace) {
             return self.io.alone_without_gil([&](Io& io) {
               const Stream stream(workspace);
               stream.take(io);
               return to_int(stream.queue());
             });
           })
      .def("bind_buffer", bind_buffer)
      .def("unbind",
           [](PyIo& self, const char* name) {
             self.io.alone_without_gil([&](Io& io) { io.unbind(name); });
             nb::del(self.bound[name]);
           })
      .def("placement",
           [](PyIo& self, const char* name) {
             Placement found =
                 self.io.alone_without_gil([&](Io& io) { return io.placement(name); });
             return std::pair(zcopy_placement_name(found.placement), std::move(found.reason));
           })
      .def("begin",
           [](PyIo& self) {
             self.io.alone_without_gil([](const Io& io) { check(zcopy_io_begin(io.get())); });
           })
      .def("mem",
           [](PyIo& self, const char* name) {
             cl_mem mem = nullptr;
             check(zcopy_io_mem(self.io.alone().get(), name, &mem));
             return to_int(mem);
           })
      .def("end",
           [](PyIo& self, const std::vector<uintptr_t>& events) {
             const std::vector<cl_event> list = events_from(events);
             const Events after(list);
             self.io.alone_without_gil([&](const Io& io) {
               check(zcopy_io_end_after(io.get(), after.size(), after.data()));
             });
           })
      .def("end_async",
           [](PyIo& self, const std::vector<uintptr_t>& events) {
             const std::vector<cl_event> list = events_from(events);
             const Events after(list);
             cl_event done = nullptr;
             self.io.alone_without_gil([&](const Io& io) {
               check(zcopy_io_end_async(io.get(), after.size(), after.data(), &done));
             });
             return to_int(done);
           })
      .def("wait", [](PyIo& self) { self.io.alone_without_gil([](Io& io) { io.wait(); }); })
      .def("release", [](PyIo& self) {
        self.io.release([](Io /*io*/) {});
        self.remembered->clear();
        self.bound.clear();
      });
}

}  // namespace zcopy::python
