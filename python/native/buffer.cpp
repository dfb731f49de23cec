#include "buffer.hpp"

namespace zcopy::python {
namespace {

using SelfBuffer = nb::pointer_and_handle<PyBuffer>;
// The channel order, the channel type, the width, the height and the pitch.
using ImageForm = std::tuple<cl_channel_order, cl_channel_type, size_t, size_t, size_t>;

zcopy_image_layout layout_of(const ImageForm& form) {
  const auto [order, type, width, height, pitch] = form;
  return {sizeof(zcopy_image_layout), {order, type}, width, height, pitch, 0};
}

// The cl_mem through which the driver has Python's memory, if it does. The workspace keeps zcopy's
// own memory for retained handles by itself.
cl_mem base_of(PyBuffer& root) {
  if (root.memory.is_none()) return nullptr;
  const Buffer& buffer = root.buffer.get();
  return buffer.placement() != ZCOPY_STAGED ? buffer.mem() : nullptr;
}

template <class Make>
PyBuffer with_own_memory(unsigned access, Make make) {
  PyBuffer made(nb::none(), without_gil(make), false);
  made.device_writes = access != ZCOPY_READ;
  return made;
}

PyBuffer view_of(SelfBuffer parent, Buffer made) {
  PyBuffer view(nb::none(), std::move(made), false);
  view.parent = nb::borrow(parent.h);
  view.family = parent.p->family;
  return view;
}

PyBuffer wrap(const Workspace& workspace, nb::handle array, nb::handle kept, unsigned access,
              const BufferOptions& options) {
  const std::span bytes = bytes_of(array);
  const auto make = [&] { return Buffer::wrap(workspace, bytes, zcopy_access{access}, options); };
  return {kept, without_gil(make), access != ZCOPY_READ};
}

PyBuffer wrap_image(const Workspace& workspace, nb::handle array, nb::handle kept,
                    const ImageForm& form, unsigned access, const BufferOptions& options) {
  void* first = first_element(array);
  const auto make = [&] {
    return Buffer::wrap_image(workspace, first, layout_of(form), zcopy_access{access}, options);
  };
  return {kept, without_gil(make), access != ZCOPY_READ};
}

PyBuffer allocate(const Workspace& workspace, size_t bytes, unsigned access,
                  const BufferOptions& options) {
  return with_own_memory(
      access, [&] { return Buffer::allocate(workspace, bytes, zcopy_access{access}, options); });
}

PyBuffer allocate_image(const Workspace& workspace, const ImageForm& form, unsigned access,
                        const BufferOptions& options) {
  return with_own_memory(access, [&] {
    return Buffer::allocate_image(workspace, layout_of(form), zcopy_access{access}, options);
  });
}

PyBuffer open_file(const Workspace& workspace, const nb::bytes& path, uint64_t offset, size_t bytes,
                   const BufferOptions& options) {
  const char* name = path.c_str();
  return with_own_memory(
      ZCOPY_READ, [&] { return Buffer::open_file(workspace, name, offset, bytes, options); });
}

PyBuffer open_descriptor(const Workspace& workspace, int fd, uint64_t offset, size_t bytes,
                         const BufferOptions& options) {
  return with_own_memory(
      ZCOPY_READ, [&] { return Buffer::open_descriptor(workspace, fd, offset, bytes, options); });
}

PyBuffer import_memory(const Workspace& workspace, unsigned kind, int fd, size_t bytes,
                       bool uncached, unsigned access, const BufferOptions& options) {
  const zcopy_external_memory memory{sizeof memory, zcopy_external_kind{kind}, fd, nullptr,
                                     bytes,         uncached ? 1 : 0};
  const auto make = [&] {
    return Buffer::import(workspace, memory, zcopy_access{access}, options);
  };
  return {nb::none(), without_gil(make), access != ZCOPY_READ};
}

PyBuffer allocate_dma_buf(const Workspace& workspace, const char* heap, size_t bytes,
                          unsigned access, const BufferOptions& options) {
  const auto make = [&] {
    return Buffer::allocate_external(workspace, ZCOPY_EXTERNAL_DMA_BUF, heap, bytes,
                                     zcopy_access{access}, options);
  };
  return {nb::none(), without_gil(make), access != ZCOPY_READ};
}

PyBuffer adopt(const Workspace& workspace, uintptr_t mem, nb::handle owner) {
  const auto make = [&] { return Buffer::adopt(workspace, from_int<cl_mem>(mem)); };
  PyBuffer adopted(nb::none(), without_gil(make), true);
  adopted.parent = nb::borrow(owner);
  return adopted;
}

// A buffer that writes back must do so when its user drops it, so no handle keeps that alive.
nb::object lend_from(SelfBuffer self, cl_mem mem) {
  return self.p->lend(mem, self.p->writes_back ? nb::none() : self.h);
}

void require_no_array_over_own_memory(PyBuffer& self) {
  if (self.family->arrays == 0 || !self.memory.is_none() || !self.parent.is_none()) return;
  throw Error(ZCOPY_ERROR_MAPPED,
              "this may free the memory under the array of a map; delete that array first");
}

const char* move_buffer(PyBuffer& self, const Workspace& workspace) {
  self.buffer.alone();
  require_no_array_over_own_memory(self);
  const zcopy_transfer how =
      self.buffer.without_gil([&](Buffer& buffer) { return move_to(workspace, buffer); });
  return zcopy_transfer_name(how);
}

void set_backing(PyBuffer& self, nb::handle array, nb::handle kept, const BufferOptions& options) {
  require_no_array_over_own_memory(self);
  const std::span bytes = bytes_of(array);
  const bool is_same = self.buffer.alone().host_pointer() == bytes.data();
  self.buffer.without_gil(
      [&](Buffer& buffer) { buffer.set_backing(bytes.data(), bytes.size(), options); });
  const nb::object old = std::exchange(self.memory, nb::borrow(kept));
  self.writes_back = self.device_writes;
  if (!is_same) self.loans.end(old);
}

const char* transfer_to(PyBuffer& self, PyBuffer& target) {
  const Buffer& to = target.buffer.get();
  const Shared<Buffer>::Use use(target.buffer);
  return zcopy_transfer_name(
      self.buffer.without_gil([&](const Buffer& from) { return transfer(to, from); }));
}

nb::tuple ownership_of(PyBuffer& self) {
  const zcopy_ownership found = self.buffer.without_gil(std::mem_fn(&Buffer::ownership));
  return nb::make_tuple(zcopy_owner_name(found.owner), found.is_bound != 0, found.open_maps,
                        found.open_runs);
}

nb::object refusal_of(PyBuffer& self, unsigned action) {
  const std::optional<Error> refusal = self.buffer.without_gil(
      [&](const Buffer& buffer) { return buffer.refusal(zcopy_action{action}); });
  return refusal ? python_error_of(*refusal) : nb::none();
}

void release_buffer(PyBuffer& self) {
  if (self.buffer) release_and_clear(self.buffer, self);
}

}  // namespace

void PyBuffer::clear() noexcept {
  buffer.drop();
  loans.end(memory);
  memory = nb::none();
  parent = nb::none();
}

PyBuffer& PyBuffer::root() {
  PyBuffer* found = this;
  while (nb::isinstance<PyBuffer>(found->parent)) found = nb::inst_ptr<PyBuffer>(found->parent);
  return *found;
}

nb::object PyBuffer::lend(cl_mem mem, nb::handle kept) {
  if (mem == nullptr) return nb::none();
  PyBuffer& owner = root();
  return owner.loans.lend(mem, base_of(owner), kept.is_none() ? owner.parent : kept);
}

uintptr_t PyBuffer::lend_address(cl_mem mem) {
  PyBuffer& owner = root();
  if (mem != nullptr) owner.loans.add(base_of(owner));
  return to_int(mem);
}

void define_buffer(nb::module_& module) {
  module.attr("REST_OF_FILE") = Buffer::kRest;

  nb::class_<PyBuffer>(module, "Buffer", collectable<PyBuffer>())
      .def_static("wrap", wrap)
      .def_static("wrap_image", wrap_image)
      .def_static("allocate", allocate)
      .def_static("allocate_image", allocate_image)
      .def_static("allocate_dma_buf", allocate_dma_buf)
      .def_static("open_file", open_file)
      .def_static("open_descriptor", open_descriptor)
      .def_static("import_memory", import_memory)
      .def_static("adopt", adopt)
      .def("view",
           [](SelfBuffer self, size_t offset, size_t bytes) {
             return view_of(self, self.p->buffer.get().view(offset, bytes));
           })
      .def("view_image",
           [](SelfBuffer self, size_t offset, const ImageForm& form) {
             return view_of(self, self.p->buffer.get().view_image(offset, layout_of(form)));
           })
      .def("handle", [](PyBuffer& self) { return to_int(self.buffer.get().get()); })
      .def("size", [](PyBuffer& self) { return self.buffer.get().size(); })
      .def("mem", [](SelfBuffer self) { return lend_from(self, self.p->buffer.get().mem()); })
      .def("mem_address", [](PyBuffer& self) { return self.lend_address(self.buffer.get().mem()); })
      .def("mem_offset",
           [](SelfBuffer self) {
             const auto [mem, offset] = self.p->buffer.get().mem_offset();
             return nb::make_tuple(lend_from(self, mem), offset);
           })
      .def("set_kernel_arg",
           [](PyBuffer& self, uintptr_t kernel, cl_uint index) {
             self.buffer.get().set_kernel_arg(from_int<cl_kernel>(kernel), index);
           })
      .def("host_pointer", [](PyBuffer& self) { return to_int(self.buffer.get().host_pointer()); })
      .def("route", [](PyBuffer& self) { return zcopy_route_name(self.buffer.get().route()); })
      .def("placement",
           [](PyBuffer& self) {
             const Buffer& buffer = self.buffer.get();
             return tuple_of(Placement{buffer.placement(), buffer.placement_reason()});
           })
      .def("unbind", [](PyBuffer& self) { self.buffer.without_gil(std::mem_fn(&Buffer::unbind)); })
      .def("ownership", ownership_of)
      .def("refusal", refusal_of)
      .def("row_pitch", [](PyBuffer& self) { return self.buffer.get().image_layout().row_pitch; })
      .def("export", [](PyBuffer& self) { return self.buffer.get().export_memory().fd; })
      .def("move_to", move_buffer)
      .def("transfer_to", transfer_to)
      .def("device_writes", [](const PyBuffer& self) { return self.device_writes; })
      .def("set_backing", set_backing)
      .def("is_mapped", [](const PyBuffer& self) { return self.family->open_maps > 0; })
      .def("release", release_buffer);
}

}  // namespace zcopy::python
