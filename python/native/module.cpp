// zcopy._native itself, its errors and its Workspace.
#include "native.hpp"

namespace zcopy::python {
namespace {

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = python_error_of(error);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

// With a queue it adopts that, and otherwise it selects the device.
Workspace open_workspace(uintptr_t queue, const char* selector, uintptr_t device,
                         size_t kernel_alignment, bool require_in_place, bool force_staging,
                         const char* quirks, size_t copy_threads) {
  WorkspaceOptions options;
  options.quirks = quirks;
  options.copy_threads = copy_threads;
  options.kernel_alignment = kernel_alignment;
  options.require_in_place = require_in_place ? 1 : 0;
  options.force_staging = force_staging ? 1 : 0;
  if (queue != 0) return Workspace::adopt(from_int<cl_command_queue>(queue), options);
  options.device = selector;
  options.device_id = from_int<cl_device_id>(device);
  return Workspace(options);
}

std::vector<uintptr_t> device_list() {
  std::vector<uintptr_t> list;
  for (cl_device_id device : devices()) list.push_back(to_int(device));
  return list;
}

void define_workspace(nb::module_& module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  module.def("devices", device_list, WithoutGil());
  module.def(
      "default_device", [] { return to_int(select_device()); }, WithoutGil());
  nb::class_<Workspace>(module, "Workspace")
      .def_static("open", open_workspace, WithoutGil())
      .def_static(
          "borrow",
          [](uintptr_t handle) { return new Workspace(from_int<zcopy_workspace*>(handle)); },
          nb::rv_policy::reference)
      .def("handle", [](const Workspace& self) { return to_int(self.get()); })
      .def("context", [](const Workspace& self) { return to_int(self.context()); })
      .def("device", [](const Workspace& self) { return to_int(self.device()); })
      .def("queue", [](const Workspace& self) { return to_int(self.queue()); })
      .def("device_name", &Workspace::device_name)
      .def("quirks",
           [](const Workspace& self) {
             nb::dict in_force;
             for (const zcopy_quirk& quirk : self.quirks()) {
               if (quirk.in_force != 0) in_force[quirk.name] = quirk.reason;
             }
             return in_force;
           })
      .def("counters", [](const Workspace& self) {
        const zcopy_counters c = self.counters();
        return nb::make_tuple(c.bytes_copied, c.bytes_uploaded, c.bytes_downloaded, c.maps,
                              c.unmaps, c.waits, c.bytes_pinned, c.pinning_fallbacks);
      });
}

}  // namespace

nb::object python_error_of(const Error& error) {
  const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
  return nb::module_::import_("zcopy._errors")
      .attr("Error")(message, zcopy_status_name(error.status()), error.opencl_error());
}

}  // namespace zcopy::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro.
NB_MODULE(_native, module) {
  using namespace zcopy::python;
  // Objects that are alive at exit are no fault, and the library never prints.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.def("version", zcopy_version);
  define_workspace(module);
  define_arrays(module);
  define_buffer(module);
  define_io(module);
  define_loans(module);
  define_map(module);
  define_run(module);
  define_streams(module);
  define_tune(module);
  define_allocator(module);
}
