// zcopy._native.Buffer.
#include <nanobind/stl/string.h>

#include <zcopy/weights.hpp>

#include "native.hpp"

namespace zcopy::python {
namespace {

template <class Make>
PyBuffer make_without_gil(nb::handle owner, bool writes_back, Make make) {
  Buffer buffer;
  {
    const nb::gil_scoped_release unlocked;
    buffer = make();
  }
  return {owner, std::move(buffer), writes_back};
}

PyBuffer image(const Workspace& workspace, nb::handle array, unsigned access,
               const BufferOptions& options, cl_channel_order order, cl_channel_type type,
               size_t width, size_t height, size_t pitch) {
  const zcopy_image_layout layout{sizeof layout, {order, type}, width, height, pitch, 0};
  const auto device_access = static_cast<zcopy_access>(access);
  void* first = array.is_none() ? nullptr : first_element(array);
  return make_without_gil(array, first != nullptr && access != ZCOPY_READ, [&] {
    return first != nullptr ? Buffer::wrap_image(workspace, first, layout, device_access, options)
                            : Buffer::allocate_image(workspace, layout, device_access, options);
  });
}

// The placement, its reason, and each tensor's name, type, shape and buffer.
nb::tuple open_weights(const Workspace& workspace, const nb::bytes& path,
                       const BufferOptions& options) {
  const std::string name(path.c_str(), path.size());
  const nb::object kept = nb::cast([&] {
    const nb::gil_scoped_release unlocked;
    return Weights(workspace, name, options);
  }());
  const auto& weights = nb::cast<const Weights&>(kept);
  nb::list tensors;
  for (const Weight& weight : weights) {
    tensors.append(
        nb::make_tuple(nb::bytes(weight.name.data(), weight.name.size()), weight.type, weight.shape,
                       PyBuffer(kept, weight.buffer.view(0, weight.buffer.size()), false)));
  }
  const Placement& placement = weights.placement();
  return nb::make_tuple(zcopy_placement_name(placement.placement),
                        nb::bytes(placement.reason.c_str()), tensors, kept);
}

}  // namespace

void PyBuffer::clear() noexcept {
  if (buffer) family->expire_loans(is_view ? buffer.get().get() : nullptr);
  { const Shared<Buffer> last = std::move(buffer); }
  owner.reset();
}

void PyBuffer::release() {
  if (buffer) family->expire_loans(is_view ? buffer.alone().get() : nullptr);
  buffer.release([](Buffer last) { last.release(); });
}

void define_buffer(nb::module_& module) {
  nb::class_<BufferOptions>(module, "BufferOptions")
      .def("__init__",
           [](BufferOptions* self, unsigned use, size_t kernel_alignment, bool require_in_place) {
             new (self) BufferOptions(static_cast<zcopy_use>(use));
             self->kernel_alignment = kernel_alignment;
             self->require_in_place = require_in_place ? 1 : 0;
           });

  nb::class_<Weights>(module, "Weights").def("address", [](const Weights& self) {
    return to_int(&self);
  });
  module.attr("REST_OF_FILE") = Buffer::kRest;
  module.def("open_weights", open_weights);

  nb::class_<PyBuffer>(module, "Buffer", collectable<PyBuffer>())
      .def_static("image", image, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def_static("open_file",
                  [](const Workspace& workspace, const nb::bytes& path, uint64_t offset,
                     size_t bytes, const BufferOptions& options) {
                    const char* name = path.c_str();
                    return make_without_gil(nb::none(), false, [&] {
                      return Buffer::open_file(workspace, name, offset, bytes, options);
                    });
                  })
      .def_static("wrap",
                  [](const Workspace& workspace, nb::handle array, unsigned access,
                     const BufferOptions& options) {
                    const std::span bytes = bytes_of(array);
                    return make_without_gil(array, access != ZCOPY_READ, [&] {
                      return Buffer::wrap(workspace, bytes, static_cast<zcopy_access>(access),
                                          options);
                    });
                  })
      .def_static("allocate",
                  [](const Workspace& workspace, size_t bytes, unsigned access,
                     const BufferOptions& options) {
                    return make_without_gil(nb::none(), false, [&] {
                      return Buffer::allocate(workspace, bytes, static_cast<zcopy_access>(access),
                                              options);
                    });
                  })
      .def_static("adopt",
                  [](const Workspace& workspace, uintptr_t mem, nb::handle owner) {
                    return make_without_gil(owner, true, [&] {
                      return Buffer::adopt(workspace, from_int<cl_mem>(mem));
                    });
                  })
      .def("view",
           [](nb::pointer_and_handle<PyBuffer> self, size_t offset, size_t bytes) {
             PyBuffer view(self.h, self.p->buffer.get().view(offset, bytes), false);
             view.is_view = true;
             view.family = self.p->family;
             return view;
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
      .def("row_pitch", [](PyBuffer& self) { return self.buffer.get().image_layout().row_pitch; })
      .def("move_to",
           [](PyBuffer& self, const Workspace& workspace) {
             cl_mem before = self.buffer.alone().mem();
             if (self.family->arrays > 0 && self.owner.is_none()) {
               throw Error(
                   ZCOPY_ERROR_MAPPED,
                   "a move may free the memory under the array of a map; delete that array first");
             }
             const zcopy_transfer how = self.buffer.without_gil(
                 [&](Buffer& buffer) { return move_to(workspace, buffer); });
             if (self.buffer.get().mem() != before) self.family->expire_loans(nullptr);
             return zcopy_transfer_name(how);
           })
      .def("is_mapped", [](const PyBuffer& self) { return self.family->open_maps > 0; })
      .def("end_loans", [](PyBuffer& self) { self.family->expire_loans(self.buffer.get().get()); })
      .def("release", &PyBuffer::release);
}

}  // namespace zcopy::python
