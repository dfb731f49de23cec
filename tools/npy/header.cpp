#include "npy/header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <set>

#include "common/text.hpp"

namespace zcopy::npy {
namespace {

using tools::refuse;
using tools::text;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;
constexpr size_t kMaxDimensions = 64;
constexpr char kHostOrder = std::endian::native == std::endian::little ? '<' : '>';

constexpr std::array<Type, 16> kTypes{{
    {"int8", "i1", 1, "char", 1},
    {"uint8", "u1", 1, "uchar", 1},
    {"int16", "i2", 2, "short", 1},
    {"uint16", "u2", 2, "ushort", 1},
    {"int32", "i4", 4, "int", 1},
    {"uint32", "u4", 4, "uint", 1},
    {"int64", "i8", 8, "long", 1},
    {"uint64", "u8", 8, "ulong", 1},
    {"float16", "f2", 2, "half", 1},
    {"float32", "f4", 4, "float", 1},
    {"float64", "f8", 8, "double", 1},
    {"complex64", "c8", 8, "float", 2},
    {"complex128", "c16", 16, "double", 2},
    {"bool", "b1", 1, "uchar", 1},
    {"float128", "f16", 16, "", 1},
    {"complex256", "c32", 32, "", 2},
}};

// Reads the Python dictionary literal that a header holds.
class Dictionary {
 public:
  explicit Dictionary(std::string_view source) : rest_(source) {}

  void read_into(Header& header) {
    std::set<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (!keys.insert(key).second) damaged("each key once");
      if (key == "descr") {
        read_type(header);
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        read_shape(header);
      } else {
        damaged("only the keys descr, fortran_order and shape");
      }
      if (!accept(",") && !rest_.starts_with('}')) damaged("',' or '}'");
    }
    if (keys.size() != 3) damaged("the keys descr, fortran_order and shape");
  }

 private:
  [[noreturn]] static void damaged(std::string_view wanted) {
    refuse("its header is damaged (expected ", wanted, "); save it again with numpy.save");
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(text("'", token, "'"));
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const size_t end = rest_.find(quote);
    // A zero byte would cut short any message that quotes the text.
    if (end == std::string_view::npos || rest_.find('\0') < end) damaged("a closing quote");
    const std::string_view value = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return value;
  }

  void read_type(Header& header) {
    if (accept("[")) refuse("it holds a structured array; save each field as a file of its own");
    std::string_view code = quoted();
    char order = kHostOrder;
    if (code.find_first_of("<>|=") == 0) {
      if (code[0] == '<' || code[0] == '>') order = code[0];
      code.remove_prefix(1);
    }
    const auto* found = std::ranges::find(kTypes, code, &Type::code);
    if (found == kTypes.end()) {
      refuse("its type '", code.substr(0, 16),
             "' is not a plain number; convert the array with astype before saving it");
    }
    header.type = found;
    header.swapped = order != kHostOrder && found->bytes > 1;
  }

  void read_shape(Header& header) {
    expect("(");
    while (!accept(")")) {
      size_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc()) damaged("a size in the shape");
      if (header.shape.size() == kMaxDimensions) damaged("at most 64 dimensions");
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      header.shape.push_back(extent);
      accept("L");  // Python 2 wrote long integers so.
      if (!accept(",") && !rest_.starts_with(')')) damaged("',' or ')' in the shape");
    }
  }

  std::string_view rest_;
};

std::string shape_text(const std::vector<size_t>& shape) {
  std::string result = "(";
  for (size_t i = 0; i < shape.size(); ++i) result += text(i > 0 ? ", " : "", shape[i]);
  return result + (shape.size() == 1 ? ",)" : ")");
}

void check_magic(std::string_view file) {
  if (file.empty()) refuse("it is empty; write it with numpy.save");
  if (file.starts_with("PK")) {
    refuse("it is a zip archive such as .npz; unzip it and pass the .npy files inside");
  }
  if (!kMagic.starts_with(file.substr(0, kMagic.size()))) {
    refuse("it is not a NumPy .npy file; write it with numpy.save");
  }
}

void require_bytes(std::string_view file, size_t needed) {
  if (file.size() < needed) {
    refuse("it is cut short: it has ", file.size(), " bytes and needs ", needed,
           "; copy or save it again");
  }
}

}  // namespace

const Type& type_named(std::string_view name) {
  std::string known;
  for (const Type& type : kTypes) {
    if (name == type.name || name == type.code || (!name.empty() && name == type.opencl))
      return type;
    known += text(" ", type.name);
  }
  refuse("'", name, "' is not a type; use one of", known);
}

size_t Header::elements() const { return data_bytes() / type->bytes; }

size_t Header::data_bytes() const {
  if (std::ranges::find(shape, 0U) != shape.end()) return 0;
  size_t bytes = type->bytes;
  for (const size_t extent : shape) {
    if (extent > SIZE_MAX / 4 / bytes) {
      refuse("the shape ", shape_text(shape), " is too large to address; check its sizes");
    }
    bytes *= extent;
  }
  return bytes;
}

std::string Header::description() const { return text(type->name, " ", shape_text(shape)); }

Header parse_header(std::string_view file) {
  check_magic(file);
  require_bytes(file, 10);
  const auto byte = [&](size_t at) -> size_t { return static_cast<unsigned char>(file[at]); };
  const size_t version = byte(6);
  if (version < 1 || version > 3) {
    refuse("its format version is ", version,
           " and only 1 to 3 are known; save it with numpy.save");
  }
  const size_t start = version == 1 ? 10 : 12;
  require_bytes(file, start);
  size_t length = 0;
  for (size_t at = start; at-- > 8;) length = length << 8 | byte(at);
  if (length > kMaxHeaderBytes) {
    refuse("its header claims ", length, " bytes and the limit is ", kMaxHeaderBytes,
           "; save it again with numpy.save");
  }
  require_bytes(file, start + length);

  Header header;
  Dictionary(file.substr(start, length)).read_into(header);
  header.data_offset = start + length;
  require_bytes(file, header.data_offset + header.data_bytes());
  return header;
}

std::string format_header(const Header& header) {
  // Data at a multiple of 128 bytes suits the widest OpenCL type, and NumPy's own 64.
  constexpr size_t kAlignment = 128;
  constexpr size_t kPrefixBytes = 10;
  if (header.shape.size() > kMaxDimensions)
    refuse("an array has at most 64 dimensions; give fewer");
  std::string body =
      text("{'descr': '", header.type->bytes == 1 ? '|' : kHostOrder, header.type->code,
           "', 'fortran_order': False, 'shape': ", shape_text(header.shape), ", }");
  body.append(kAlignment - 1 - (kPrefixBytes + body.size()) % kAlignment, ' ') += '\n';
  return text(kMagic, '\1', '\0', static_cast<char>(body.size() & 0xff),
              static_cast<char>(body.size() >> 8), body);
}

}  // namespace zcopy::npy
