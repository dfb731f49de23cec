// Messages that hold names from files, which may be long and may have any bytes.
#pragma once

#include <iomanip>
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
  std::string shown = "'";
  for (size_t i = 0; i < text.size(); ++i) {
    const auto hex = [&](size_t at) {
      return concat(std::hex, std::setfill('0'), std::setw(2), text[at] & 0xff);
    };
    const auto letter = static_cast<unsigned char>(text[i]);
    if (letter == '\n') {
      shown += "\\n";
    } else if (letter < ' ' || letter == 0x7f) {
      shown += "\\x" + hex(i);
    } else if (letter == 0xc2 && (text[i + 1] & 0xe0) == 0x80) {
      // The controls U+0080 to U+009F have two bytes.
      ++i;
      shown += "\\u00" + hex(i);
    } else {
      shown += text[i];
    }
  }
  return shown + "'";
}

template <class... Parts>
[[noreturn]] void fail(zcopy_status status, const Parts&... parts) {
  throw Error(status, concat(parts...));
}

}  // namespace zcopy::weights
