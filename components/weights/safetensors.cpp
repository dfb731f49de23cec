// Safetensors: the length of a JSON header, that header, and the tensors with no gaps between them.
#include <algorithm>
#include <map>

#include "weights/json.hpp"

namespace zcopy::weights {
namespace {

Entry safetensors_entry(const Reader& file, const std::string& name, const Json& fields) {
  // With the bits of an element.
  static const std::map<std::string, std::pair<const char*, uint64_t>> types{
      {"BOOL", {"bool", 8}},
      {"U8", {"uint8", 8}},
      {"I8", {"int8", 8}},
      {"U16", {"uint16", 16}},
      {"I16", {"int16", 16}},
      {"U32", {"uint32", 32}},
      {"I32", {"int32", 32}},
      {"U64", {"uint64", 64}},
      {"I64", {"int64", 64}},
      {"F16", {"float16", 16}},
      {"BF16", {"bfloat16", 16}},
      {"F32", {"float32", 32}},
      {"F64", {"float64", 64}},
      {"C64", {"complex64", 64}},
      {"F4", {"float4_e2m1fn", 4}},
      {"F6_E2M3", {"float6_e2m3fn", 6}},
      {"F6_E3M2", {"float6_e3m2fn", 6}},
      {"F8_E5M2", {"float8_e5m2", 8}},
      {"F8_E4M3", {"float8_e4m3fn", 8}},
      {"F8_E8M0", {"float8_e8m0fnu", 8}},
      {"F8_E4M3FNUZ", {"float8_e4m3fnuz", 8}},
      {"F8_E5M2FNUZ", {"float8_e5m2fnuz", 8}}};
  const auto stated = fields.at("dtype").get<std::string>();
  const auto type = types.find(stated);
  if (type == types.end()) {
    file.refuse("has the tensor '", name, "' of the unknown type '", stated,
                "'; save it with a common type");
  }
  const uint64_t first = whole_number(file, name, fields.at("data_offsets").at(0));
  const uint64_t end = whole_number(file, name, fields.at("data_offsets").at(1));
  Entry entry{name, type->second.first, shape_in(file, name, fields), first, end - first};
  const uint64_t bits = file.count_of(name, entry.shape) * type->second.second;
  if (end < first || bits % 8 != 0 || bits / 8 != entry.bytes) {
    file.refuse_damage("the tensor '", name, "' has bytes ", first, " to ", end,
                       ", and its shape and type need ", bits / 8);
  }
  return entry;
}

// The JSON string that starts at `first`, with its quotes.
std::string_view string_at(std::string_view json, size_t first) {
  size_t last = first + 1;
  while (json[last] != '"') last += json[last] == '\\' ? 2 : 1;
  return json.substr(first, last + 1 - first);
}

// A valid header, with other text for the data_offsets of these tensors and no padding. Writing the
// parsed header out again would also reorder its fields and round its numbers.
std::string with_offsets(std::string_view header,
                         const std::map<std::string, std::string>& offsets) {
  std::string result;
  size_t copied = 0;
  int depth = 0;
  // The last strings in the header's object and in an entry's. Before a value, that is its key.
  std::string_view tensor = R"("")";
  std::string_view field = R"("")";
  size_t value_start = 0;
  for (size_t at = 0;; ++at) {
    const char letter = header[at];
    if (letter == '"') {
      const std::string_view quoted = string_at(header, at);
      if (depth == 1) tensor = quoted;
      if (depth == 2) field = quoted;
      at += quoted.size() - 1;
    } else if (letter == '{' || letter == '[') {
      if (depth == 2) value_start = at;
      ++depth;
    } else if (letter == '}' || letter == ']') {
      --depth;
      if (depth == 0) return result.append(header.substr(copied, at + 1 - copied));
      if (depth != 2 || Json::parse(field) != "data_offsets") continue;
      const auto replacement = offsets.find(Json::parse(tensor).get<std::string>());
      if (replacement == offsets.end()) continue;
      result.append(header.substr(copied, value_start - copied)).append(replacement->second);
      copied = at + 1;
    }
  }
}

}  // namespace

Contents read_safetensors(Reader& file) {
  const std::string header_text = file.text(file.value<uint64_t>());
  const Json header = Json::parse(header_text);
  const uint64_t start = file.position();
  Contents contents;
  std::vector<Entry>& tensors = contents.tensors;
  for (const auto& [name, fields] : header.items()) {
    if (name != "__metadata__") tensors.push_back(safetensors_entry(file, name, fields));
  }
  std::ranges::sort(tensors, {}, [](const Entry& one) { return std::pair(one.offset, one.bytes); });
  uint64_t end = 0;
  for (Entry& tensor : tensors) {
    if (tensor.offset != end)
      file.refuse_damage("the tensor '", tensor.name, "' overlaps another or leaves a gap");
    end += tensor.bytes;
    tensor.offset += start;
  }
  if (end < file.size - start)
    file.refuse_damage("it has ", file.size - start - end, " bytes after its last tensor");

  std::ranges::stable_sort(tensors, std::greater(),
                           [](const Entry& tensor) { return evenness(tensor.bytes); });
  contents.is_aligned = std::ranges::all_of(tensors, [](const Entry& tensor) {
    return tensor.bytes == 0 || tensor.offset % evenness(tensor.bytes) == 0;
  });
  contents.aligned.push_back({0, ""});
  std::map<std::string, std::string> offsets;
  end = 0;
  for (const Entry& tensor : tensors) {
    offsets[tensor.name] = Json::array({end, end + tensor.bytes}).dump();
    contents.aligned.push_back({end, "", tensor.offset, tensor.bytes});
    end += tensor.bytes;
  }
  std::string text = with_offsets(header_text, offsets);
  text.resize(round_up(text.size() + 8, kAlignment) - 8, ' ');
  for (Piece& piece : contents.aligned) piece.to += 8 + text.size();
  contents.aligned.front() = {0, little_endian<uint64_t>(text.size()) + text};
  return contents;
}

}  // namespace zcopy::weights
