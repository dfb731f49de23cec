// What to do about the transfers at a call site, judged by trying the alternatives on its device.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <zcopy/zcopy.hpp>

#include "common/json.hpp"

namespace zcopy::cli {

struct Remedy {
  const char* kind;
  std::string what;
  std::string change;
  double saved_seconds;
};

class Remedies {
 public:
  // For a row of the layer's records. Nothing if no change would save a tenth of its time. Throws
  // if the device cannot be opened.
  std::optional<Remedy> best_for(const tools::Json& row);

 private:
  std::optional<Remedy> faster_route(const tools::Json& row);

  std::map<std::string, Workspace> workspaces_;
  std::map<std::tuple<std::string, bool, size_t>, double> seconds_by_size_;
};

}  // namespace zcopy::cli
