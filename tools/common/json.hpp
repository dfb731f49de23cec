// JSON as the tools write it.
#pragma once

#include <nlohmann/json.hpp>

namespace zcopy::tools {

using Json = nlohmann::ordered_json;

// Names from drivers and programs need not be UTF-8; stray bytes become U+FFFD. The result is
// ASCII, so that no control in a name reaches a terminal.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace zcopy::tools
