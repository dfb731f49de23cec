// TVM's two forms of parameters: the one file of save_param_dict, and a tensor cache.
#include <algorithm>
#include <array>
#include <map>

#include "weights/json.hpp"

namespace zcopy::weights {
namespace {

constexpr uint64_t kTensorMagic = 0xDD5E40F096B4A13F;

// A DLPack type, whose first codes are these.
Entry tvm_entry(Reader& file, std::string name) {
  constexpr std::array kKinds{"int", "uint", "float", "", "bfloat", "complex", "bool"};
  if (file.value<uint64_t>() != kTensorMagic)
    file.refuse_damage("the tensor '", name, "' does not start as TVM's do");
  file.skip(16);  // A reserved word, and the device.
  const auto axes = file.value<uint32_t>();
  const auto code = file.value<uint8_t>();
  const auto bits = file.value<uint8_t>();
  if (file.value<uint16_t>() != 1 || code >= kKinds.size() || code == 3 || axes > 64)
    file.refuse("has the tensor '", name, "' of a rare type; save it as safetensors");
  Entry entry{std::move(name), kKinds[code] + (code == 6 ? "" : std::to_string(bits)), {}};
  for (uint32_t i = 0; i < axes; ++i) entry.shape.push_back(file.value<int64_t>());
  entry.bytes = file.value<uint64_t>();
  if (entry.bytes != file.count_of(entry.name, entry.shape) * ((bits + 7U) / 8))
    file.refuse_damage("the size of the tensor '", entry.name, "' does not fit its shape and type");
  entry.offset = file.position();
  file.skip(entry.bytes);
  return entry;
}

// The header of a tensor of that many uint8.
std::string filler(uint64_t bytes) {
  return little_endian(kTensorMagic) + little_endian(uint64_t{0}) + little_endian(uint64_t{1}) +
         little_endian(uint32_t{1}) + little_endian(uint32_t{0x00010801}) + little_endian(bytes) +
         little_endian(bytes);
}

// The number in a name such as "float8_e4m3fn", in whole bytes. Zero if there is none.
uint64_t element_bytes(const std::string& type) {
  const size_t digits = std::min(type.find_first_of("0123456789"), type.size());
  const uint64_t bits = std::strtoull(type.c_str() + digits, nullptr, 10);
  return type == "bool" ? 1 : bits <= 128 ? (bits + 7) / 8 : 0;
}

}  // namespace

// A list of names, and then each tensor with a header. The format has no padding, but TVM keeps the
// last tensor of a name, so the aligned file has a filler of the same name before each.
Contents read_tvm_parameters(Reader& file) {
  file.skip(16);
  const auto count = file.value<uint64_t>();
  if (count > kMostHeaderBytes / 100)
    file.refuse_damage("it lists over ", kMostHeaderBytes / 100, " tensors");
  std::vector<std::string> names;
  while (names.size() < count) names.push_back(file.text(file.value<uint64_t>()));
  if (file.value<uint64_t>() != count) file.refuse_damage("it has not one tensor for each name");
  std::map<std::string, std::pair<uint64_t, Entry>> by_name;  // With the start of its header.
  for (const std::string& name : names) {
    const uint64_t first = file.position();
    by_name[name] = {first, tvm_entry(file, name)};
  }

  Contents contents;
  std::string list = little_endian<uint64_t>(2 * by_name.size());
  for (const auto& [name, found] : by_name) {
    for (int twice = 0; twice < 2; ++twice) list += little_endian<uint64_t>(name.size()) + name;
  }
  list += list.substr(0, 8);
  contents.aligned = {{0, "", 0, 16}, {16, list}};
  uint64_t end = 16 + list.size();
  for (const auto& [name, found] : by_name) {
    const auto& [first, tensor] = found;
    const uint64_t header = tensor.offset - first;
    const uint64_t padding = end + filler(0).size();
    const uint64_t data = round_up(padding + header, kAlignment);
    contents.aligned.push_back({end, filler(data - header - padding)});
    contents.aligned.push_back({data - header, "", first, header + tensor.bytes});
    end = data + tensor.bytes;
    contents.tensors.push_back(tensor);
  }
  contents.is_aligned = std::ranges::all_of(
      contents.tensors, [](const Entry& tensor) { return tensor.offset % kAlignment == 0; });
  return contents;
}

Contents read_tvm_cache(Reader& file) {
  const Json index = Json::parse(file.text(file.size));
  if (index.contains("weight_map"))
    file.refuse("is only an index of safetensors files; open each of those");
  if (!index.contains("records"))
    file.refuse("is JSON, but not TVM's tensor-cache.json; name the file of weights");
  Contents contents;
  contents.is_aligned = true;
  for (const Json& shard : index["records"]) {
    const auto name = shard.at("dataPath").get<std::string>();
    const std::u8string path = (path_of(file.path).parent_path() / path_of(name)).u8string();
    if (path_of(name).has_parent_path() || name.empty())
      file.refuse_damage("the shard '", name, "' is not a file beside it");
    for (const Json& fields : shard.at("records")) {
      Entry& entry = contents.tensors.emplace_back();
      entry.name = fields.at("name").get<std::string>();
      entry.type = fields.at("dtype").get<std::string>();
      if (entry.type == "float32" && fields.at("format") == "f32-to-bf16") entry.type = "bfloat16";
      if ((fields.at("format") != "raw" && fields.at("format") != "f32-to-bf16") ||
          element_bytes(entry.type) == 0)
        file.refuse("has the tensor '", entry.name, "' in an unknown type or format; save it raw");
      entry.shape = shape_in(file, entry.name, fields);
      entry.offset = whole_number(file, entry.name, fields.at("byteOffset"));
      entry.bytes = whole_number(file, entry.name, fields.at("nbytes"));
      entry.shard.assign(path.begin(), path.end());
      if (entry.bytes != file.count_of(entry.name, entry.shape) * element_bytes(entry.type))
        file.refuse_damage("the size of the tensor '", entry.name,
                           "' does not fit its shape and type");
    }
  }
  return contents;
}

}  // namespace zcopy::weights
