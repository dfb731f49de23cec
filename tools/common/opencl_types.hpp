// The built-in number types of OpenCL C, by the names that drivers report for kernel parameters.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace zcopy::tools {

struct NumberType {
  std::string scalar;
  size_t width;      // Scalars that one value takes up: 4 for float3 and float4.
  size_t alignment;  // In bytes, which is also the size.
  bool is_triple;
};

inline std::optional<NumberType> number_type(std::string name) {
  constexpr std::array<std::pair<std::string_view, size_t>, 12> kScalars{{{"bool", 1},
                                                                          {"char", 1},
                                                                          {"uchar", 1},
                                                                          {"short", 2},
                                                                          {"ushort", 2},
                                                                          {"half", 2},
                                                                          {"int", 4},
                                                                          {"uint", 4},
                                                                          {"float", 4},
                                                                          {"long", 8},
                                                                          {"ulong", 8},
                                                                          {"double", 8}}};
  constexpr std::array<std::pair<std::string_view, size_t>, 6> kWidths{
      {{"", 1}, {"2", 2}, {"3", 4}, {"4", 4}, {"8", 8}, {"16", 16}}};
  name.erase(name.find_last_not_of("* ") + 1);
  if (name.starts_with("unsigned ")) name.replace(0, 9, 1, 'u');
  for (const auto& [scalar, bytes] : kScalars) {
    if (!name.starts_with(scalar)) continue;
    for (const auto& [suffix, width] : kWidths) {
      if (name.substr(scalar.size()) == suffix) {
        return NumberType{std::string(scalar), width, width * bytes, suffix == "3"};
      }
    }
  }
  return std::nullopt;
}

}  // namespace zcopy::tools
