// Messages that hold names from files, which may be long and may have any bytes.
#pragma once

#include <locale>
#include <sstream>
#include <zcopy/cpp/base.hpp>

namespace zcopy::weights {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream stream;
  // The program's own locale may group digits, also in names of files.
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

// In quotes, on one line, and short enough to leave room for the rest of a message.
inline std::string in_quotes(std::string_view name) {
  constexpr size_t kEnd = 120;
  std::string text(name);
  if (text.size() > 2 * kEnd) text.replace(kEnd, text.size() - 2 * kEnd, "...");
  for (size_t i = 0; i < text.size(); ++i) {
    const auto letter = static_cast<unsigned char>(text[i]);
    if (letter < ' ' || letter == 0x7f) text[i] = '?';
    // These are the controls U+0080 to U+009F.
    if (letter == 0xc2 && (text[i + 1] & 0xe0) == 0x80) text.replace(i, 2, "?");
  }
  return "'" + text + "'";
}

template <class... Parts>
[[noreturn]] void fail(zcopy_status status, const Parts&... parts) {
  throw Error(status, concat(parts...));
}

}  // namespace zcopy::weights
