// zcopy._native itself, its errors and texts, and the calls that need no workspace.
#include <cstring>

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

std::vector<uintptr_t> device_list() {
  std::vector<uintptr_t> list;
  for (cl_device_id device : devices()) list.push_back(to_int(device));
  return list;
}

std::vector<const char*> route_names() {
  std::vector<const char*> names;
  for (const zcopy_route route : all_routes()) names.push_back(zcopy_route_name(route));
  return names;
}

size_t selftest(const nb::bytes& path, const char* device, size_t step_seconds) {
  const zcopy_selftest_options options{sizeof options, device, step_seconds};
  const char* report = path.c_str();
  return without_gil([&] { return detail::result_of<size_t>(zcopy_selftest, report, &options); });
}

// The library's callback may not call zcopy, and Python code may do anything, so that runs later.
void log_soon(zcopy_status status, const char* message, void* /*user_data*/) {
  call_soon([error = Error(status, message)] {
    nb::module_::import_("zcopy._process").attr("log")(python_error_of(error));
  });
}

void set_logging(bool is_on) { zcopy_set_log_callback(is_on ? log_soon : nullptr, nullptr); }

}  // namespace

const char* name_of(nb::handle name) {
  Py_ssize_t bytes = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &bytes);
  if (text != nullptr && std::strlen(text) == static_cast<size_t>(bytes)) return text;
  PyErr_Clear();
  // That check says which fault it is.
  nb::module_::import_("zcopy._checks").attr("text")(name, "the name");
  throw std::bad_alloc();
}

nb::object text_of(const char* message) {
  return nb::bytes(message).attr("decode")("utf-8", "replace");
}

nb::tuple tuple_of(const Placement& placement) {
  return nb::make_tuple(zcopy_placement_name(placement.placement),
                        text_of(placement.reason.c_str()));
}

nb::object python_error_of(const Error& error) {
  return nb::module_::import_("zcopy._errors")
      .attr("Error")(text_of(error.what()), zcopy_status_name(error.status()),
                     error.opencl_error());
}

}  // namespace zcopy::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro.
NB_MODULE(_native, module) {
  using namespace zcopy;
  using namespace zcopy::python;
  // Objects that are alive at exit are no fault, and the library never prints.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.def("version", zcopy_version);
  module.def("devices", device_list, WithoutGil());
  module.def("route_names", route_names);
  module.def("selftest", selftest);
  module.def("set_logging", set_logging, WithoutGil());
  module.def("load_opencl",
             [] { return text_of(detail::result_of<const char*>(zcopy_load_opencl)); });
  define_allocator(module);
  define_pending_calls(module);
  define_workspace(module);
  define_waiting(module);
  define_arrays(module);
  define_dlpack(module);
  define_buffer(module);
  define_map(module);
  define_frame(module);
  define_frame_map(module);
  define_lasting(module);
  define_io(module);
  define_ring(module);
  define_run(module);
  define_streams(module);
  define_tune(module);
  define_weights(module);
}
