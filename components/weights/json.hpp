// What the formats with a JSON header share.
#pragma once

#include <nlohmann/json.hpp>

#include "weights/formats.hpp"

namespace zcopy::weights {

using Json = nlohmann::json;

// The library would turn a fraction or a negative number into some other.
inline uint64_t whole_number(const Reader& file, const std::string& tensor, const Json& value) {
  if (!value.is_number_unsigned())
    file.refuse_damage("the tensor '", tensor, "' has a size or an offset that is no whole number");
  return value.get<uint64_t>();
}

inline std::vector<int64_t> shape_in(const Reader& file, const std::string& tensor,
                                     const Json& fields) {
  std::vector<int64_t> shape;
  for (const Json& extent : fields.at("shape").get_ref<const Json::array_t&>())
    shape.push_back(static_cast<int64_t>(whole_number(file, tensor, extent)));
  return shape;
}

}  // namespace zcopy::weights
