// `zcopy probe`: what each device does with each kind of memory.
#include <cstdlib>
#include <iomanip>
#include <iostream>

#include "cli/commands.hpp"
#include "common/json.hpp"
#include "common/opencl.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

using tools::Json;

constexpr size_t kBytes = 65536;

Json row(const std::string& kind, const Placement& where) {
  return {{"kind", kind},
          {"placement", zcopy_placement_name(where.placement)},
          {"reason", where.reason}};
}

Json memory_rows(const Workspace& workspace) {
  const HostVector<char> block(2 * kBytes);
  const auto wrapped = [&](size_t offset, size_t bytes, size_t kernel_alignment) {
    BufferOptions options;
    options.kernel_alignment = kernel_alignment;
    return query_placement(workspace, block.data() + offset, bytes, ZCOPY_READ_WRITE, options);
  };
  Json rows{row("page-aligned", wrapped(0, kBytes, 0)),
            row("page-aligned, odd size", wrapped(0, kBytes + 4, 0)),
            row("malloc", wrapped(16, kBytes, 0)),
            row("malloc, kernel_alignment 16", wrapped(16, kBytes, 16))};
  for (const zcopy_use use : {ZCOPY_USE_GENERAL, ZCOPY_USE_STREAMED, ZCOPY_USE_READ_BACK,
                              ZCOPY_USE_REUSED, ZCOPY_USE_INTERMEDIATE}) {
    const Buffer buffer = Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, BufferOptions(use));
    rows.push_back(row(tools::text("allocated, ", zcopy_use_name(use)),
                       {buffer.placement(), tools::text(zcopy_route_name(buffer.route()), ": ",
                                                        buffer.placement_reason())}));
  }
  return rows;
}

Json route_row(const Workspace& workspace, zcopy_route route) {
  Json report{{"kind", zcopy_route_name(route)}, {"placement", "absent"}, {"reason", ""}};
  if (!workspace.has_route(route)) return report;
  try {
    const Buffer buffer =
        Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, BufferOptions(route));
    return row(zcopy_route_name(route), {buffer.placement(), buffer.placement_reason()});
  } catch (const Error& error) {
    const bool imports_only = error.status() == ZCOPY_ERROR_UNSUPPORTED;
    report["placement"] = imports_only ? "offered" : "failed";
    report["reason"] = imports_only ? "it only imports memory, so it was not tried" : error.what();
  }
  return report;
}

const char* type_name(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "accelerator";
}

Json describe(size_t index, cl_device_id id) {
  const cl::Device device(id, true);
  Json report{
      {"index", index},
      {"name", device.getInfo<CL_DEVICE_NAME>()},
      {"type", type_name(device.getInfo<CL_DEVICE_TYPE>())},
      {"platform", cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>()},
      {"driver", device.getInfo<CL_DRIVER_VERSION>()},
      {"base_alignment", device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8},
      {"max_allocation", device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()}};
  try {
    WorkspaceOptions options;
    options.device_id = id;
    const Workspace workspace(options);
    report["memory"] = memory_rows(workspace);
    for (const zcopy_route route : all_routes()) {
      if (route != ZCOPY_ROUTE_ADOPTED) report["routes"].push_back(route_row(workspace, route));
    }
    report["quirks"] = Json::array();
    for (const zcopy_quirk& quirk : workspace.quirks()) {
      if (quirk.in_force != 0)
        report["quirks"].push_back({{"name", quirk.name}, {"reason", quirk.reason}});
    }
  } catch (const Error& error) {
    report["error"] = error.what();
  }
  return report;
}

void print(const Json& device) {
  const auto field = [](const Json& object, const char* key) {
    return tools::printable(object[key].get<std::string>());
  };
  std::cout << device["index"] << ": " << field(device, "name") << " (" << field(device, "type")
            << ", " << field(device, "platform") << ", driver " << field(device, "driver")
            << ")\n  base alignment " << device["base_alignment"] << " B, largest buffer "
            << tools::size_text(device["max_allocation"]) << '\n';
  if (device.contains("error")) std::cout << "  cannot be used: " << field(device, "error") << '\n';
  for (const char* table : {"memory", "routes"}) {
    if (device.contains(table)) std::cout << "  " << table << ":\n";
    for (const Json& entry : device.value(table, Json::array())) {
      std::cout << "    " << std::left << std::setw(29) << field(entry, "kind") << std::setw(13)
                << field(entry, "placement") << field(entry, "reason") << '\n';
    }
  }
  if (device.contains("quirks"))
    std::cout << "  quirks in force (ZCOPY_QUIRKS=+name,-name switches them):\n";
  for (const Json& quirk : device.value("quirks", Json::array())) {
    std::cout << "    " << std::setw(29) << field(quirk, "name") << field(quirk, "reason") << '\n';
  }
}

}  // namespace

int probe(const std::string& device, bool json) {
  const char* from_environment = std::getenv("ZCOPY_DEVICE");
  const bool chosen = !device.empty() || (from_environment != nullptr && *from_environment != '\0');
  cl_device_id only = chosen ? select_device(device.c_str()) : nullptr;
  const std::vector<cl_device_id> all = devices();
  Json reports = Json::array();
  bool usable = false;
  for (size_t i = 0; i < all.size(); ++i) {
    if (only != nullptr && all[i] != only) continue;
    reports.push_back(describe(i, all[i]));
    usable |= !reports.back().contains("error");
    if (!json) print(reports.back());
  }
  if (json)
    std::cout << tools::json_text({{"version", zcopy_version()}, {"devices", reports}}) << '\n';
  return usable ? 0 : 1;
}

}  // namespace zcopy::cli
