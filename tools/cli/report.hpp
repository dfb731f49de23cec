// The lines that both forms of `zcopy run` print.
#pragma once

#include <iostream>
#include <zcopy/zcopy.hpp>

namespace zcopy::cli {

inline Workspace open_workspace(const std::string& device, WorkspaceOptions options = {}) {
  options.device = device.c_str();
  Workspace workspace(options);
  std::cout << "device: " << workspace.device_name() << std::endl;
  return workspace;
}

inline void print_placement(const std::string& label, const Placement& where) {
  std::cout << label << ": " << zcopy_placement_name(where.placement) << " (" << where.reason
            << ")\n";
}

inline void print_traffic(const zcopy_counters& counters) {
  std::cout << "bytes copied by zcopy: " << counters.bytes_copied
            << "\nbytes moved by the driver: " << counters.bytes_uploaded << " to the device, "
            << counters.bytes_downloaded << " to the host\n";
}

}  // namespace zcopy::cli
