// The entry points of zcopy/workspace.h.
#include "api/boundary.hpp"
#include "driver/selection.hpp"

using namespace zcopy::core;

zcopy_status zcopy_device_list(size_t capacity, cl_device_id* out_devices, size_t* out_count) {
  return guarded(__func__, out_count, [&] {
    if (capacity > 0) required(out_devices, "out_devices");
    const std::vector<cl_device_id> devices = list_devices();
    std::copy_n(devices.begin(), std::min(capacity, devices.size()), out_devices);
    return devices.size();
  });
}

zcopy_status zcopy_device_select(const char* selector, cl_device_id* out_device) {
  return guarded(__func__, out_device, [&] { return select_device(selector); });
}

zcopy_status zcopy_workspace_create(const zcopy_workspace_options* options,
                                    zcopy_workspace** out_workspace) {
  return create(__func__, out_workspace, [&] { return Workspace::create(read_options(options)); });
}

zcopy_status zcopy_workspace_adopt(cl_command_queue queue, const zcopy_workspace_options* options,
                                   zcopy_workspace** out_workspace) {
  return create(__func__, out_workspace, [&] {
    non_null(queue, "the queue");
    load_opencl();
    return std::make_shared<Workspace>(queue, read_options(options));
  });
}

cl_context zcopy_workspace_context(const zcopy_workspace* workspace) {
  return workspace != nullptr ? workspace->core->context() : nullptr;
}

cl_device_id zcopy_workspace_device(const zcopy_workspace* workspace) {
  return workspace != nullptr ? workspace->core->device().id : nullptr;
}

cl_command_queue zcopy_workspace_queue(const zcopy_workspace* workspace) {
  return workspace != nullptr ? workspace->core->queue()->get() : nullptr;
}

const char* zcopy_workspace_device_name(const zcopy_workspace* workspace) {
  return workspace != nullptr ? workspace->core->device().name.c_str() : nullptr;
}

zcopy_status zcopy_workspace_counters(const zcopy_workspace* workspace,
                                      zcopy_counters* out_counters) {
  return guarded(__func__, [&] {
    const Counters& counters = core_of(workspace)->counters();
    write_report(out_counters, {.struct_size = 0,
                                .bytes_copied = counters.bytes_copied.get(),
                                .bytes_uploaded = counters.bytes_uploaded.get(),
                                .bytes_downloaded = counters.bytes_downloaded.get(),
                                .maps = counters.maps.get(),
                                .unmaps = counters.unmaps.get(),
                                .waits = counters.waits.get(),
                                .bytes_pinned = counters.bytes_pinned.get(),
                                .pinning_fallbacks = counters.pinning_fallbacks.get()});
  });
}

zcopy_status zcopy_query_quirk(const zcopy_workspace* workspace, size_t index,
                               zcopy_quirk* out_quirk) {
  return guarded(__func__, [&] {
    const Device& device = core_of(workspace)->device();
    if (index >= quirk_table().size()) return write_report(out_quirk, {});
    const QuirkEntry& quirk = quirk_table()[index];
    write_report(out_quirk, {0, quirk.name, quirk.reason, device.quirks[index] ? 1 : 0});
  });
}

int zcopy_workspace_has_route(const zcopy_workspace* workspace, zcopy_route route) {
  const Route* found = find_route(route);
  unsigned sources = 0;
  if (workspace != nullptr && found != nullptr)
    logging_failure("asking whether the device has a route",
                    [&] { sources = found->sources(workspace->core->device()); });
  return sources != 0 ? 1 : 0;
}

void zcopy_workspace_release(zcopy_workspace* workspace) {
  free_pointers_of(workspace);
  destroy(workspace);
}
