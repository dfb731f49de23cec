// Messages that hold names from files, which may be long and may have any bytes.
#pragma once

#include <sstream>
#include <zcopy/cpp/base.hpp>

namespace zcopy::weights {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

// In quotes, on one line, and short enough to leave room for the rest of a message.
inline std::string in_quotes(std::string_view name) {
  constexpr size_t kEnd = 120;
  std::string text(name);
  if (text.size() > 2 * kEnd) text.replace(kEnd, text.size() - 2 * kEnd, "...");
  for (char& letter : text) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') letter = '?';
  }
  return "'" + text + "'";
}

template <class... Parts>
[[noreturn]] void fail(zcopy_status status, const Parts&... parts) {
  throw Error(status, concat(parts...));
}

}  // namespace zcopy::weights
