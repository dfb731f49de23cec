#include "io.hpp"

#include <algorithm>

#include "numpy.hpp"

namespace zcopy::python {
namespace {

// The address of the top row, the bytes in a row, the number of rows, and their pitch.
using Rows = std::tuple<uintptr_t, size_t, size_t, ptrdiff_t>;

std::string plane_name(std::string_view name, size_t index) {
  if (index == 0) return std::string(name);
  return std::string(name) + " (plane " + std::to_string(index) + ")";
}

// For a binding that zcopy has let go of.
void retire(Binding binding) noexcept {
  retire_loans(binding.loans, binding.address, binding.hold);
}

void unbind_one(PyIo& self, const std::string& name) {
  self.after_run([&](Io& io) { io.unbind(name.c_str()); });
  if (auto node = self.bound.extract(name)) retire(std::move(node.mapped()));
}

// Notes what zcopy has just been given under that name.
void keep(PyIo& self, const char* name, Binding binding) {
  const size_t planes = binding.further_planes;
  const auto found = self.bound.find(name);
  if (found == self.bound.end()) {
    self.bound.emplace(name, std::move(binding));
    return;
  }
  const size_t old_planes = found->second.further_planes;
  retire(std::exchange(found->second, std::move(binding)));
  for (size_t i = planes + 1; i <= old_planes; ++i) {
    if (self.bound.contains(plane_name(name, i))) unbind_one(self, plane_name(name, i));
  }
}

void bind_array(PyIo& self, nb::handle given_name, unsigned direction, nb::handle array) {
  const char* name = name_of(given_name);
  const std::span bytes = bytes_of(array);
  self.to_bind(name, [&](Io& io) {
    if (direction == ZCOPY_READ) return io.set_input(name, bytes);
    if (direction == ZCOPY_READ_WRITE) return io.set_inout(name, bytes);
    io.set_output(name, bytes);
  });
  keep(self, name, {.given = nb::borrow(array), .hold = hold_of(array), .address = bytes.data()});
}

// The short way for a loop over the same few arrays: a plain, dense array in memory that is known
// to last. For all else it does nothing and gives false, and the checks in Python take over.
bool bind_known(PyIo& self, nb::handle name, unsigned direction, nb::handle object,
                nb::handle used_bytes, nb::handle offset) {
  if (!self.prepare.is_none() || !used_bytes.is_none() || !offset.is(nb::int_(0))) return false;
  if (!PyArray_CheckExact(object.ptr())) return false;
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  if (!PyArray_IS_C_CONTIGUOUS(array) || !PyArray_ISNUMBER(array) || !PyArray_ISNOTSWAPPED(array))
    return false;
  if (direction != ZCOPY_READ && !PyArray_ISWRITEABLE(array)) return false;
  if (lasting_loans_at(PyArray_DATA(array)) == nullptr) return false;
  bind_array(self, name, direction, object);
  return true;
}

// Binds an array whose rows are apart, or each plane of a picture.
void bind_rows(PyIo& self, nb::handle given_name, unsigned direction, nb::handle given,
               const std::vector<Rows>& planes) {
  const char* first_name = name_of(given_name);
  for (size_t i = 0; i < planes.size(); ++i) {
    const std::string name = plane_name(first_name, i);
    const size_t row_bytes = std::get<1>(planes[i]);
    const size_t rows = std::get<2>(planes[i]);
    const ptrdiff_t pitch = std::get<3>(planes[i]);
    const size_t top = pitch < 0 ? (rows - 1) * static_cast<size_t>(-pitch) : 0;
    const auto* lowest = from_int<const void*>(std::get<0>(planes[i]) - top);
    try {
      self.to_bind(name, [&](Io& io) {
        io.set_rows(name.c_str(), zcopy_access{direction}, lowest, row_bytes, rows,
                    std::abs(pitch));
      });
    } catch (const Error&) {
      if (i == 0) throw;
      // Some planes have been replaced, and no run may have the planes of two pictures.
      for (size_t plane = 0; plane < ZCOPY_MOST_PLANES; ++plane) {
        const std::string other = plane_name(first_name, plane);
        if (self.bound.contains(other)) unbind_one(self, other);
      }
      throw;
    }
    keep(self, name.c_str(),
         {.given = nb::borrow(given),
          .hold = hold_of(given),
          .address = lowest,
          .rows = std::pair(top, pitch),
          .further_planes = i == 0 ? planes.size() - 1 : 0});
  }
}

void bind_buffer(PyIo& self, nb::handle given_name, unsigned direction, nb::handle given,
                 nb::pointer_and_handle<PyBuffer> source, size_t offset, size_t bytes) {
  const char* name = name_of(given_name);
  const Buffer& buffer = source.p->buffer.get();
  const Shared<Buffer>::Use use(source.p->buffer);
  self.to_bind(name,
               [&](Io& io) { io.set_range(name, zcopy_access{direction}, buffer, offset, bytes); });
  keep(self, name, {.given = nb::borrow(given), .source = nb::borrow(source.h)});
}

void bind_frame(PyIo& self, nb::handle given_name, unsigned direction, nb::handle given,
                nb::pointer_and_handle<PyFrame> source) {
  const char* name = name_of(given_name);
  const Frame& frame = source.p->frame.get();
  const Shared<Frame>::Use use(source.p->frame);
  self.to_bind(name, [&](Io& io) {
    if (direction == ZCOPY_READ) return io.set_input(name, frame);
    if (direction == ZCOPY_READ_WRITE) return io.set_inout(name, frame);
    io.set_output(name, frame);
  });
  keep(self, name, {.given = nb::borrow(given), .source = nb::borrow(source.h)});
}

// The name itself, and those of its picture's further planes.
std::vector<std::string> plane_names(PyIo& self, nb::handle given_name) {
  const char* name = name_of(given_name);
  const auto found = self.bound.find(name);
  const size_t further = found != self.bound.end() ? found->second.further_planes : 0;
  std::vector<std::string> names;
  for (size_t i = 0; i <= further; ++i) names.push_back(plane_name(name, i));
  return names;
}

nb::object given_as(PyIo& self, nb::handle name) {
  const auto found = self.bound.find(name_of(name));
  return found != self.bound.end() ? found->second.given : nb::none();
}

// As for a frame, it is that of the first plane which is not in place.
nb::tuple placement_of(PyIo& self, nb::handle name) {
  const std::vector<std::string> names = plane_names(self, name);
  return tuple_of(self.io.alone_without_gil([&](Io& io) {
    Placement found = io.placement(names.front().c_str());
    for (size_t i = 1; i < names.size() && found.placement == ZCOPY_IN_PLACE; ++i)
      found = io.placement(names[i].c_str());
    return found;
  }));
}

void wait_for_run(PyIo& self) {
  self.after_run(std::mem_fn(&Io::wait));
  self.forget_run();
}

bool is_staged(const Io& io, const char* name) {
  zcopy_placement placement{};
  check(zcopy_io_placement(io.get(), name, &placement, nullptr));
  return placement == ZCOPY_STAGED;
}

// A numpy.int32.
nb::object kernels_int(ptrdiff_t value, const char* name) {
  if (std::abs(value) > INT32_MAX) {
    throw Error(ZCOPY_ERROR_TOO_LARGE,
                std::string("the rows of '") + name +
                    "' span more bytes than a kernel's int can count; bind fewer");
  }
  static PyArray_Descr* const type = PyArray_DescrFromType(NPY_INT32);
  auto narrow = static_cast<int32_t>(value);
  nb::object scalar = nb::steal(PyArray_Scalar(&narrow, type, nullptr));
  if (!scalar) throw nb::python_error();
  return scalar;
}

Binding& binding_in_run(PyIo& self, const char* name, bool takes_pitch, cl_mem* mem) {
  check(zcopy_io_mem(self.io.alone().get(), name, mem));
  const auto found = self.bound.find(name);
  if (found == self.bound.end()) {
    throw Error(ZCOPY_ERROR_UNKNOWN_NAME,
                std::string("'") + name + "' was bound from C; ask for its cl_mem there");
  }
  if (found->second.rows && !takes_pitch) {
    throw Error(ZCOPY_ERROR_UNSUPPORTED,
                std::string("'") + name +
                    "' has other bytes between its rows; give the kernel *run.strided(name), or "
                    "*run.kernel_args(name) for a picture, or bind numpy.ascontiguousarray(array)");
  }
  return found->second;
}

}  // namespace

PyIo::PyIo(const Workspace& its_workspace)
    : workspace(nb::find(its_workspace)),
      io(Io(its_workspace)),
      waiter(its_workspace),
      queue(its_workspace.queue()) {}

PyIo::PyIo(const Workspace& its_workspace, std::shared_ptr<zcopy_ring> of_ring,
           const zcopy_slot& its_slot, std::shared_ptr<Calls> calls)
    : workspace(nb::find(its_workspace)),
      ring(std::move(of_ring)),
      slot(&its_slot),
      io(Io(its_slot.io), std::move(calls)),
      waiter(its_workspace),
      queue(its_slot.queue) {}

std::vector<nb::handle> PyIo::references() const {
  std::vector<nb::handle> all{prepare};
  for (const auto& [name, binding] : bound)
    all.insert(all.end(), {binding.given, binding.source, binding.hold});
  return all;
}

void PyIo::clear() noexcept {
  // A slot's io lasts as long as its ring, so it must be made to let go.
  if (io && slot != nullptr) {
    io.without_gil([&](const Io& own) {
      detail::ignore(zcopy_io_end(own.get()));
      for (const auto& [name, binding] : bound)
        detail::ignore(zcopy_io_unbind(own.get(), name.c_str()));
    });
  }
  io.drop();
  forget_run();
  for (auto& [name, binding] : std::exchange(bound, {})) retire(std::move(binding));
  remembered.clear();
  prepare = nb::none();
}

cl_event PyIo::end_of_run() {
  if (std::exchange(has_unmarked_step, false)) in_flight = marker_on(queue);
  return in_flight.get();
}

void PyIo::release() {
  if (!io) return;
  io.unused();
  after_run([](const Io& /*io*/) {});
  clear();
}

nb::object PyIo::lend(const char* name, bool takes_pitch) {
  cl_mem mem = nullptr;
  Binding& binding = binding_in_run(*this, name, takes_pitch, &mem);
  if (!binding.source) return binding.loans.lend(mem, is_staged(io.get(), name) ? nullptr : mem);
  if (nb::isinstance<PyFrame>(binding.source))
    return nb::inst_ptr<PyFrame>(binding.source)->lend(0, mem);
  return nb::inst_ptr<PyBuffer>(binding.source)->lend(mem);
}

nb::object PyIo::lend_rows(const char* name) {
  const auto first = bound.find(name);
  if (first == bound.end() || !first->second.rows) return nb::none();
  nb::list arguments;
  for (size_t i = 0; i <= first->second.further_planes; ++i) {
    const std::string plane = plane_name(name, i);
    arguments.append(lend(plane.c_str(), true));
    const auto [top, pitch] = bound.at(plane).rows.value_or(std::pair<size_t, ptrdiff_t>());
    arguments.append(kernels_int(static_cast<ptrdiff_t>(top), name));
    arguments.append(kernels_int(pitch, name));
  }
  return nb::tuple(arguments);
}

uintptr_t PyIo::lend_address(const char* name) {
  cl_mem mem = nullptr;
  Binding& binding = binding_in_run(*this, name, false, &mem);
  if (!binding.source) {
    if (!is_staged(io.get(), name)) binding.loans.add(mem);
    return to_int(mem);
  }
  if (nb::isinstance<PyFrame>(binding.source))
    return nb::inst_ptr<PyFrame>(binding.source)->lend_address(0, mem);
  return nb::inst_ptr<PyBuffer>(binding.source)->lend_address(mem);
}

bool PyIo::has_staged_name() {
  return std::ranges::any_of(bound, [&](const auto& entry) {
    zcopy_placement placement{};
    // It fails for a buffer that has been released, which the run no longer has.
    detail::ignore(zcopy_io_placement(io.get().get(), entry.first.c_str(), &placement, nullptr));
    return placement == ZCOPY_STAGED;
  });
}

void define_io(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<PyIo>(module, "Io", collectable<PyIo>())
      .def(nb::init<const Workspace&>())
      .def_rw("prepare", &PyIo::prepare, any)
      .def_ro("workspace", &PyIo::workspace)
      .def("handle", [](PyIo& self) { return to_int(self.io.get().get()); })
      .def("queue", [](const PyIo& self) { return to_int(self.queue); })
      .def("step", [](const PyIo& self) { return self.slot->step; })
      .def("is_released", [](const PyIo& self) { return !self.io; })
      .def("bind_array", bind_array, any, any, any)
      .def("bind_known", bind_known, any, any, any, any, any)
      .def("bind_rows", bind_rows, any, any, any, any)
      .def("bind_buffer", bind_buffer, any, any, any, nb::arg(), any, any)
      .def("bind_frame", bind_frame, any, any, any, nb::arg())
      .def("given", given_as, any)
      .def("names",
           [](const PyIo& self) {
             nb::list names;
             for (const auto& [name, binding] : self.bound) names.append(name);
             return names;
           })
      .def("remember", [](PyIo& self, nb::handle array) { self.remembered.add(array); })
      .def("forget", [](PyIo& self, nb::handle array) { self.remembered.remove(array); })
      .def(
          "unbind",
          [](PyIo& self, nb::handle name) {
            for (const std::string& plane : plane_names(self, name)) unbind_one(self, plane);
          },
          any)
      .def("placement", placement_of, any)
      .def("in_flight",
           [](PyIo& self) {
             if (self.io) self.io.alone();
             return retained(self.end_of_run());
           })
      .def("wait", wait_for_run)
      .def("release", &PyIo::release);
}

}  // namespace zcopy::python
