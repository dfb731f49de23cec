// Messages and sizes for people.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace zcopy::tools {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw std::runtime_error(text(parts...));
}

// "100 B", "588 KiB", "1.5 GiB".
inline std::string size_text(uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (value < 1024) break;
    value /= 1024;
    unit = larger;
  }
  std::ostringstream stream;
  stream.precision(value < 1000 ? 3 : 4);
  stream << value << ' ' << unit;
  return stream.str();
}

}  // namespace zcopy::tools
