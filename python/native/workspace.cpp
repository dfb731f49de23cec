// zcopy._native.Workspace.
#include <algorithm>

#include "loans.hpp"

namespace zcopy::python {
namespace {

// With a queue it adopts that, and otherwise it selects the device.
Workspace open_workspace(uintptr_t queue, const char* selector, uintptr_t device,
                         size_t kernel_alignment, bool require_in_place, bool force_staging,
                         const char* quirks, size_t copy_threads, size_t pinned_budget) {
  WorkspaceOptions options;
  options.quirks = quirks;
  options.copy_threads = copy_threads;
  options.pinned_budget = pinned_budget;
  options.kernel_alignment = kernel_alignment;
  options.require_in_place = require_in_place ? 1 : 0;
  options.force_staging = force_staging ? 1 : 0;
  options.retains_handles = 1;
  options.device = selector;
  options.device_id = from_int<cl_device_id>(device);
  Workspace workspace = without_gil([&] {
    if (queue == 0) return Workspace(options);
    return Workspace::adopt(from_int<cl_command_queue>(queue), options);
  });
  prepare_loans_for(workspace);
  return workspace;
}

// It is never destroyed, and so never releases the handle.
Workspace* borrow_workspace(uintptr_t handle) {
  auto* workspace = new Workspace(from_int<zcopy_workspace*>(handle));
  prepare_loans_for(*workspace);
  return workspace;
}

nb::dict quirks_in_force(const Workspace& workspace) {
  nb::dict in_force;
  for (const zcopy_quirk& quirk : workspace.quirks()) {
    if (quirk.in_force != 0) in_force[quirk.name] = quirk.reason;
  }
  return in_force;
}

nb::tuple placement_of_array(const Workspace& workspace, nb::handle array, unsigned access,
                             const BufferOptions& options) {
  const std::span bytes = bytes_of(array);
  return tuple_of(without_gil([&] {
    return query_placement(workspace, bytes.data(), bytes.size(), zcopy_access{access}, options);
  }));
}

nb::tuple placement_of_kind(const Workspace& workspace, unsigned kind, unsigned access,
                            const BufferOptions& options) {
  return tuple_of(without_gil([&] {
    return query_placement(workspace, zcopy_memory_kind{kind}, zcopy_access{access}, options);
  }));
}

std::pair<int, bool> fence_of_event(const Workspace& workspace, uintptr_t event) {
  bool is_sync_file = false;
  const int fd = export_fence(workspace, from_int<cl_event>(event), &is_sync_file);
  return {fd, is_sync_file};
}

}  // namespace

bool has_quirk(const Workspace& workspace, std::string_view name) {
  return std::ranges::any_of(workspace.quirks(), [&](const zcopy_quirk& quirk) {
    return quirk.in_force != 0 && quirk.name == name;
  });
}

void define_workspace(nb::module_& module) {
  nb::class_<BufferOptions>(module, "BufferOptions")
      .def("__init__", [](BufferOptions* self, unsigned use, unsigned route,
                          size_t kernel_alignment, bool require_in_place, bool fixed_address) {
        new (self) BufferOptions(zcopy_use{use});
        self->route = zcopy_route{route};
        self->kernel_alignment = kernel_alignment;
        self->require_in_place = require_in_place ? 1 : 0;
        self->fixed_address = fixed_address ? 1 : 0;
      });

  nb::class_<Workspace>(module, "Workspace")
      .def_static("open", open_workspace)
      .def_static("borrow", borrow_workspace, nb::rv_policy::reference)
      .def("handle", [](const Workspace& self) { return to_int(self.get()); })
      .def("context", [](const Workspace& self) { return to_int(self.context()); })
      .def("device", [](const Workspace& self) { return to_int(self.device()); })
      .def("queue", [](const Workspace& self) { return to_int(self.queue()); })
      .def("device_name", &Workspace::device_name)
      .def("quirks", quirks_in_force)
      .def("has_route",
           [](const Workspace& self, unsigned route) { return self.has_route(zcopy_route{route}); })
      .def("placement_of_array", placement_of_array)
      .def("placement_of_kind", placement_of_kind)
      .def(
          "transfer_from",
          [](const Workspace& self, const Workspace& from) {
            return zcopy_transfer_name(query_transfer(self, from));
          },
          WithoutGil())
      .def(
          "import_fence",
          [](const Workspace& self, int fd) { return to_int(import_fence(self, fd).detach()); },
          WithoutGil())
      .def("export_fence", fence_of_event, WithoutGil())
      .def("counters", [](const Workspace& self) {
        const zcopy_counters c = self.counters();
        return nb::make_tuple(c.bytes_copied, c.bytes_uploaded, c.bytes_downloaded, c.maps,
                              c.unmaps, c.waits, c.bytes_pinned, c.pinning_fallbacks);
      });
}

}  // namespace zcopy::python
