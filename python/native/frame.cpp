#include "frame.hpp"

#include <nanobind/stl/array.h>

namespace zcopy::python {
namespace {

// As in zcopy_plane_layout: a native buffer or None, an address, a descriptor, and the five
// numbers.
using PlaneForm = std::tuple<nb::object, uintptr_t, int, size_t, size_t, ptrdiff_t, size_t, size_t>;

// `memory` keeps what the addresses point to.
PyFrame create_frame(const Workspace& workspace, const FrameLayout& shape,
                     const std::vector<PlaneForm>& planes, nb::handle memory, unsigned access,
                     const BufferOptions& options) {
  FrameLayout layout = shape;
  std::vector<nb::object> buffers;
  std::list<Shared<Buffer>::Use> uses;
  for (size_t i = 0; i < ZCOPY_MOST_PLANES; ++i) {
    nb::object source = i > 0 ? buffers.back() : nb::none();
    if (i < planes.size()) {
      const auto& [buffer, ptr, fd, bytes, offset, pitch, row_bytes, rows] = planes[i];
      layout.planes[i] = {nullptr, from_int<void*>(ptr), fd, bytes, offset, pitch, row_bytes, rows};
      if (!buffer.is_none()) {
        Shared<Buffer>& given = nb::cast<PyBuffer&>(buffer).buffer;
        layout.planes[i].buffer = given.get().get();
        uses.emplace_back(given);
      }
      if (!buffer.is_none() || ptr != 0 || fd >= 0) source = buffer;
    }
    buffers.push_back(std::move(source));
  }
  Frame frame =
      without_gil([&] { return Frame(workspace, layout, zcopy_access{access}, options); });
  return {std::move(frame), memory, std::move(buffers), access != ZCOPY_READ};
}

// Each plane's offset, pitch, bytes in a row, and rows.
nb::list plane_facts(PyFrame& self) {
  const Frame& frame = self.frame.get();
  nb::list planes;
  for (size_t i = 0; i < frame.plane_count(); ++i) {
    const zcopy_plane plane = frame.plane(i);
    planes.append(nb::make_tuple(plane.offset, plane.pitch, plane.row_bytes, plane.rows));
  }
  return planes;
}

// A frame that writes back must do so when its user drops it, so no handle keeps that alive.
nb::object plane_mem(nb::pointer_and_handle<PyFrame> self, size_t index, bool keeps_frame) {
  const bool keeps = keeps_frame && !self.p->writes_back;
  return self.p->lend(index, self.p->frame.get().plane(index).mem, keeps ? self.h : nb::none());
}

void release_frame(PyFrame& self) {
  if (!self.frame) return;
  if (self.open_maps > 0)
    throw Error(ZCOPY_ERROR_MAPPED, "the frame is mapped; leave the map's block first");
  release_and_clear(self.frame, self);
}

}  // namespace

std::vector<nb::handle> PyFrame::references() const {
  std::vector<nb::handle> all(buffers.begin(), buffers.end());
  all.push_back(memory);
  return all;
}

void PyFrame::clear() noexcept {
  frame.drop();
  loans.end(memory);
  memory = nb::none();
  const std::vector<nb::object> last = std::exchange(buffers, {});
}

PyBuffer* PyFrame::buffer_of(size_t plane) const {
  return buffers[plane].is_none() ? nullptr : nb::inst_ptr<PyBuffer>(buffers[plane]);
}

nb::object PyFrame::lend(size_t plane, cl_mem mem, nb::handle kept) {
  if (PyBuffer* buffer = buffer_of(plane)) return buffer->lend(mem, kept);
  return loans.lend(mem, memory.is_none() ? nullptr : mem, kept);
}

uintptr_t PyFrame::lend_address(size_t plane, cl_mem mem) {
  if (PyBuffer* buffer = buffer_of(plane)) return buffer->lend_address(mem);
  if (!memory.is_none()) loans.add(mem);
  return to_int(mem);
}

void define_frame(nb::module_& module) {
  nb::class_<FrameLayout>(module, "FrameLayout")
      .def("__init__",
           [](FrameLayout* self, unsigned format, size_t width, size_t height,
              std::array<size_t, 4> crop, uint64_t modifier, bool as_images, bool uncached) {
             new (self) FrameLayout(zcopy_pixel_format{format}, width, height);
             self->crop_x = crop[0];
             self->crop_y = crop[1];
             self->crop_width = crop[2];
             self->crop_height = crop[3];
             self->modifier = modifier;
             self->as_images = as_images ? 1 : 0;
             self->uncached = uncached ? 1 : 0;
           });

  nb::class_<PyFrame>(module, "Frame", collectable<PyFrame>())
      .def_static("create", create_frame, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
                  nb::arg(), nb::arg())
      .def("handle", [](PyFrame& self) { return to_int(self.frame.get().get()); })
      .def("planes", plane_facts)
      .def("mem", plane_mem)
      .def("set_kernel_args",
           [](PyFrame& self, uintptr_t kernel, cl_uint first_index) {
             self.frame.get().set_kernel_args(from_int<cl_kernel>(kernel), first_index);
           })
      .def("placement", [](PyFrame& self) { return tuple_of(self.frame.get().placement()); })
      .def("release", release_frame);
}

}  // namespace zcopy::python
