// The one place that chooses how memory reaches a device, and says why.
#pragma once

#include <memory>
#include <string>

#include "memory/memory.hpp"
#include "workspace/workspace.hpp"

namespace zcopy::core {

struct Request {
  std::byte* host = nullptr;
  size_t bytes = 0;
  zcopy_access device_access = ZCOPY_READ_WRITE;
  Policy policy{};
  // False if the bytes now at `host` need not reach the device.
  bool has_contents = true;
  // If set, the memory cannot be shared, for this reason.
  const char* unshareable = nullptr;
};

struct Choice {
  zcopy_placement placement = ZCOPY_IN_PLACE;
  std::string reason;
};

struct Backing {
  Choice choice;
  std::unique_ptr<Memory> memory;  // Null if there are no bytes.
};

void check_size(const Device& device, size_t bytes);

// Throws if the request is too large, or if its policy forbids the only placement there is.
Choice choose(Workspace& workspace, const Request& request);

// Chooses and creates. If the driver refuses to share, it falls back to staging and says so.
Backing make_backing(Workspace& workspace, const Request& request);

}  // namespace zcopy::core
