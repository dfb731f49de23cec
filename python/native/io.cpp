// zcopy._native.Io.
#include <nanobind/stl/string.h>

#include <map>
#include <set>

#include "numpy.hpp"
#include "remembered.hpp"

namespace zcopy::python {
namespace {

struct PyIo {
  // The array or buffer of each name. It comes first, so that it goes last. The collector might
  // empty a dict while the io still uses the memory.
  std::map<std::string, nb::object, std::less<>> bound;
  std::shared_ptr<Remembered> remembered;
  Shared<Io> io;
  std::set<std::string, std::less<>> strided{};  // The names whose rows are apart.
  std::vector<nb::object> loans{};

  std::vector<nb::handle> references() const {
    std::vector<nb::handle> all;
    for (const auto& [name, memory] : bound) all.push_back(memory);
    return all;
  }
  void clear() {
    if (io) io.unused();
    end_loans(loans);
    io.release([](Io /*io*/) {});
    remembered->clear();
    std::exchange(bound, {});
  }

  void keep(const char* name, nb::handle memory, nb::handle owner) {
    if (!strided.empty()) strided.erase(name);
    const nb::object replaced = std::exchange(bound[name], nb::borrow(memory));
    if (!owner.is_none()) remembered->add(owner);
  }
};

void bind_bytes(PyIo& self, const char* name, unsigned direction, std::span<std::byte> bytes) {
  self.io.alone_without_gil([&](Io& io) {
    if (direction == ZCOPY_READ) return io.set_input(name, bytes);
    if (direction == ZCOPY_READ_WRITE) return io.set_inout(name, bytes);
    io.set_output(name, bytes);
  });
}

void bind_array(PyIo& self, const char* name, unsigned direction, nb::handle array,
                nb::handle owner) {
  bind_bytes(self, name, direction, bytes_of(array));
  self.keep(name, array, owner);
}

// The short way for a loop over the same few arrays: a plain, dense array whose memory the io has
// remembered. For all else it does nothing and gives false, and the checks in Python take over.
bool bind_known(PyIo& self, const char* name, unsigned direction, nb::handle object) {
  if (!PyArray_CheckExact(object.ptr())) return false;
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  if (!PyArray_IS_C_CONTIGUOUS(array) || !PyArray_ISNUMBER(array) || !PyArray_ISNOTSWAPPED(array))
    return false;
  if (direction != ZCOPY_READ && !PyArray_ISWRITEABLE(array)) return false;
  if (!self.remembered->has(object) && !self.remembered->has(PyArray_BASE(array))) return false;
  const auto bytes = static_cast<size_t>(PyArray_NBYTES(array));
  bind_bytes(self, name, direction, {static_cast<std::byte*>(PyArray_DATA(array)), bytes});
  self.keep(name, object, nb::none());
  return true;
}

void bind_rows(PyIo& self, const char* name, unsigned direction, nb::handle array, nb::handle owner,
               size_t row_bytes, size_t rows, ptrdiff_t pitch) {
  const std::byte* lowest =
      first_element(array) + std::min<ptrdiff_t>(0, pitch * static_cast<ptrdiff_t>(rows - 1));
  self.io.alone_without_gil([&](const Io& io) {
    check(zcopy_set_rows(io.get(), name, static_cast<zcopy_access>(direction), lowest, row_bytes,
                         rows, std::abs(pitch)));
  });
  self.keep(name, array, owner);
  self.strided.emplace(name);
}

void bind_buffer(PyIo& self, const char* name, unsigned direction, PyBuffer& given, size_t used,
                 nb::handle kept) {
  const Buffer& buffer = given.buffer.get();
  const Shared<Buffer>::Use use(given.buffer);
  self.io.alone_without_gil([&](const Io& io) {
    const auto set = direction == ZCOPY_READ         ? zcopy_set_input_buffer
                     : direction == ZCOPY_READ_WRITE ? zcopy_set_inout_buffer
                                                     : zcopy_set_output_buffer;
    check(set(io.get(), name, buffer.get(), used));
  });
  self.keep(name, nb::make_tuple(kept, nb::find(given)), nb::none());
}

}  // namespace

Shared<Io>& io_of(nb::handle io) { return nb::cast<PyIo&>(io).io; }

std::vector<nb::object>& loans_of(nb::handle io) { return nb::cast<PyIo&>(io).loans; }

void define_io(nb::module_& module) {
  nb::class_<PyIo>(module, "Io", collectable<PyIo>())
      .def("__init__",
           [](PyIo* self, const Workspace& workspace) {
             new (self) PyIo{{}, std::make_shared<Remembered>(), Shared(Io(workspace))};
           })
      .def("handle", [](PyIo& self) { return to_int(self.io.get().get()); })
      .def("bind_array", bind_array, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("bind_known", bind_known, nb::arg(), nb::arg(), nb::arg().none())
      .def("bind_rows", bind_rows, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg())
      .def("bound",
           [](PyIo& self, const char* name) -> nb::object {
             const auto found = self.bound.find(name);
             if (found == self.bound.end()) return nb::none();
             const nb::object& kept = found->second;
             return nb::isinstance<nb::tuple>(kept) ? kept[0] : kept;
           })
      .def("bind_buffer", bind_buffer)
      .def("forget", [](PyIo& self, nb::handle array) { self.remembered->remove(array); })
      .def("unbind",
           [](PyIo& self, const char* name) {
             self.io.alone_without_gil([&](Io& io) { io.unbind(name); });
             self.strided.erase(name);
             self.bound.extract(name);
           })
      .def("placement",
           [](PyIo& self, const char* name) {
             Placement found =
                 self.io.alone_without_gil([&](Io& io) { return io.placement(name); });
             return std::pair(zcopy_placement_name(found.placement), std::move(found.reason));
           })
      .def("mem",
           [](PyIo& self, const char* name, bool takes_pitch) {
             if (!takes_pitch && self.strided.contains(name)) {
               throw Error(ZCOPY_ERROR_UNSUPPORTED,
                           std::string("'") + name +
                               "' has other bytes between its rows; give the kernel "
                               "*run.strided(name), or bind numpy.ascontiguousarray(array)");
             }
             cl_mem mem = nullptr;
             check(zcopy_io_mem(self.io.alone().get(), name, &mem));
             return to_int(mem);
           })
      .def("wait", [](PyIo& self) { self.io.alone_without_gil([](Io& io) { io.wait(); }); })
      .def("release", &PyIo::clear);
}

}  // namespace zcopy::python
