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

}  // namespace

Contents read_safetensors(Reader& file) {
  const Json header = Json::parse(file.text(file.value<uint64_t>()));
  const uint64_t start = file.position();
  Contents contents;
  std::vector<Entry>& tensors = contents.tensors;
  Json rewritten = Json::object();
  for (const auto& [name, fields] : header.items()) {
    if (name != "__metadata__") {
      tensors.push_back(safetensors_entry(file, name, fields));
    } else if (!fields.is_null()) {
      rewritten[name] = fields.get<std::map<std::string, std::string>>();
    }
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
  end = 0;
  for (const Entry& tensor : tensors) {
    rewritten[tensor.name] = {{"dtype", header[tensor.name]["dtype"]},
                              {"shape", tensor.shape},
                              {"data_offsets", {end, end + tensor.bytes}}};
    contents.aligned.push_back({end, "", tensor.offset, tensor.bytes});
    end += tensor.bytes;
  }
  std::string text = rewritten.dump();
  text.resize(round_up(text.size() + 8, kAlignment) - 8, ' ');
  for (Piece& piece : contents.aligned) piece.to += 8 + text.size();
  contents.aligned.front() = {0, little_endian<uint64_t>(text.size()) + text};
  return contents;
}

}  // namespace zcopy::weights
