// Messages and sizes for people.
#pragma once

#include <bit>
#include <cstdint>
#include <iomanip>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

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

namespace detail {

struct Character {
  uint32_t code;
  size_t bytes;
};

// Nothing unless the text starts with well-formed UTF-8.
inline std::optional<Character> first_character(std::string_view given) {
  const auto lead = static_cast<unsigned char>(given[0]);
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > given.size()) return std::nullopt;
  uint32_t code = lead & (0x7fU >> bytes);
  for (const char next : given.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | static_cast<uint32_t>(next & 0x3f);
  }
  const size_t shortest = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  if (bytes != shortest) return std::nullopt;
  if (code >= 0xd800 && code <= 0xdfff) return std::nullopt;
  if (code > 0x10ffff) return std::nullopt;
  return Character{code, bytes};
}

// Whether it commands a terminal, ends a line, or changes the direction of the text.
inline bool is_control(uint32_t code) {
  const auto within = [&](uint32_t first, uint32_t last) { return code >= first && code <= last; };
  return code < 0x20 || within(0x7f, 0x9f) || code == 0x61c || within(0x200e, 0x200f) ||
         within(0x2028, 0x202e) || within(0x2066, 0x2069);
}

inline std::string escape(uint32_t code, bool is_byte) {
  if (code == '\n') return "\\n";
  if (code == '\t') return "\\t";
  return text(is_byte ? "\\x" : "\\u", std::hex, std::setfill('0'), std::setw(is_byte ? 2 : 4),
              code);
}

inline std::string escaped(std::string_view given) {
  std::string shown;
  while (!given.empty()) {
    const std::optional<Character> next = first_character(given);
    const size_t bytes = next ? next->bytes : 1;
    if (!next) {
      shown += escape(static_cast<unsigned char>(given[0]), true);
    } else if (is_control(next->code)) {
      shown += escape(next->code, bytes == 1);
    } else {
      shown += given.substr(0, bytes);
    }
    given.remove_prefix(bytes);
  }
  return shown;
}

}  // namespace detail

// Text from a user, a file or another program, as one line that a terminal only shows. Controls and
// stray bytes become escapes such as \x1b. Backslashes stay, for the sake of Windows's paths.
// Long text loses its middle, since a message ends with its advice and a path with its file's name.
inline std::string printable(std::string_view given) {
  constexpr size_t kEndBytes = 500;
  if (given.size() <= 2 * kEndBytes) return detail::escaped(given);
  // A character has up to three bytes after its first.
  const auto start_of_character = [&](size_t at) {
    for (int i = 0; i < 3 && (given[at] & 0xc0) == 0x80; ++i) --at;
    return at;
  };
  return text(detail::escaped(given.substr(0, start_of_character(kEndBytes))), "[...]",
              detail::escaped(given.substr(start_of_character(given.size() - kEndBytes))));
}

// "1 launch", "2 launches".
inline std::string counted(uint64_t count, const char* one, const char* many) {
  return text(count, ' ', count == 1 ? one : many);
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
