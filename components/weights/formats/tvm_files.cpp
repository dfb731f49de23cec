// TVM's two forms of parameters: the one file of save_param_dict, and a tensor cache.
#include <algorithm>
#include <array>
#include <map>

#include "weights/formats/json.hpp"

namespace zcopy::weights {
namespace {

constexpr uint64_t kTensorMagic = 0xDD5E40F096B4A13F;

// TVM's name for one of DLPack's types.
std::string dlpack_type_name(unsigned code, unsigned bits, unsigned lanes) {
  // The names of the first six end with the bits.
  constexpr std::array kNames{"int",
                              "uint",
                              "float",
                              "handle",
                              "bfloat",
                              "complex",
                              "bool",
                              "float8_e3m4",
                              "float8_e4m3",
                              "float8_e4m3b11fnuz",
                              "float8_e4m3fn",
                              "float8_e4m3fnuz",
                              "float8_e5m2",
                              "float8_e5m2fnuz",
                              "float8_e8m0fnu",
                              "float6_e2m3fn",
                              "float6_e3m2fn",
                              "float4_e2m1fn"};
  // TVM stores only a part of a tensor of vectors.
  if (code >= kNames.size() || lanes != 1)
    return concat("dlpack_type_", code, "_", bits, "x", lanes);
  return code < 6 ? concat(kNames[code], bits) : kNames[code];
}

void require_size_fits(const Reader& file, const Entry& tensor, uint64_t element_bytes) {
  if (tensor.bytes == element_count(file, tensor) * element_bytes) return;
  file.refuse_damage("the size of the tensor ", in_quotes(tensor.name),
                     " does not fit its shape and type");
}

Entry tvm_entry(Reader& file, std::string name) {
  if (file.value<uint64_t>() != kTensorMagic)
    file.refuse_damage("the tensor ", in_quotes(name), " does not start as TVM's do");
  file.skip(16);  // A reserved word, and the device.
  const auto axes = file.value<uint32_t>();
  file.require_at_most(axes, kMostAxes, "axes in a tensor");
  const auto code = file.value<uint8_t>();
  const auto bits = file.value<uint8_t>();
  const auto lanes = file.value<uint16_t>();
  Entry entry{std::move(name), dlpack_type_name(code, bits, lanes), {}};
  for (uint32_t i = 0; i < axes; ++i) entry.shape.push_back(file.value<int64_t>());
  entry.bytes = file.value<uint64_t>();
  require_size_fits(file, entry, (bits + 7U) / 8);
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

struct SavedTensor {
  uint64_t header_start;
  Entry entry;
};

// The format has no padding, but TVM keeps the last tensor of a name. So the aligned file has a
// filler of the same name before each.
std::vector<Segment> aligned_parameters(const std::map<std::string, SavedTensor>& by_name) {
  const std::string count = little_endian<uint64_t>(2 * by_name.size());
  std::string list = count;
  for (const auto& [name, saved] : by_name) list += with_length(name) + with_length(name);
  list += count;
  std::vector<Segment> segments{{0, "", 0, 16}, {16, list}};
  uint64_t end = 16 + list.size();
  for (const auto& [name, saved] : by_name) {
    const uint64_t header = saved.entry.offset - saved.header_start;
    const uint64_t padding = end + filler(0).size();
    const uint64_t data = round_up(padding + header, kPage);
    segments.push_back({end, filler(data - header - padding)});
    segments.push_back({data - header, "", saved.header_start, header + saved.entry.bytes});
    end = data + saved.entry.bytes;
  }
  return segments;
}

// For a name such as "int32" or "float8_e4m3fn". In whole bytes, and empty for a type that
// zcopy does not know.
std::optional<uint64_t> element_bytes(const std::string& type) {
  if (type == "bool") return 1;
  const size_t digits = std::min(type.find_first_of("0123456789"), type.size());
  const std::string kind = type.substr(0, digits);
  constexpr std::array kKinds{"int", "uint", "float", "bfloat", "complex"};
  if (std::ranges::count(kKinds, kind) == 0 || type.find('x', digits) != std::string::npos)
    return std::nullopt;
  const uint64_t bits = std::strtoull(type.c_str() + digits, nullptr, 10);
  if (bits == 0 || bits > 128) return std::nullopt;
  return (bits + 7) / 8;
}

Entry tvm_record(const Reader& file, const Json& fields, size_t shard) {
  Entry entry{fields.at("name").name(),           fields.at("dtype").name(),
              fields.at("shape").whole_numbers(), fields.at("byteOffset").whole_number(),
              fields.at("nbytes").whole_number(), shard};
  // TVM takes the bytes of any other format as they are.
  if (entry.type == "float32" && fields.at("format").name() == "f32-to-bf16")
    entry.type = "bfloat16";
  if (const auto bytes = element_bytes(entry.type)) {
    require_size_fits(file, entry, *bytes);
  } else {
    entry.type.insert(0, "tvm_type_");
  }
  return entry;
}

}  // namespace

// A list of names, and then each tensor with a header.
Contents read_tvm_parameters(Reader& file) {
  file.skip(16);
  const auto count = file.value<uint64_t>();
  file.require_at_most(count, kMostTensors, "tensors");
  std::vector<std::string> names;
  while (names.size() < count) {
    names.push_back(read_name(file));
    file.require_at_most(file.position(), kMostHeaderBytes, "bytes in its list of tensors");
  }
  if (file.value<uint64_t>() != count) file.refuse_damage("it has not one tensor for each name");
  std::map<std::string, SavedTensor> by_name;
  for (const std::string& name : names) {
    const uint64_t first = file.position();
    by_name[name] = {first, tvm_entry(file, name)};
  }

  Contents contents;
  for (const auto& [name, saved] : by_name) {
    contents.tensors.push_back(saved.entry);
    if (saved.entry.offset % kPage != 0) contents.gains_by_aligning = true;
  }
  contents.aligned = [all = std::move(by_name)] { return aligned_parameters(all); };
  return contents;
}

Contents read_tvm_index(const Reader& file, const Json& shards) {
  Contents contents;
  contents.kind = Contents::Kind::kTvmIndex;
  shards.for_each_element([&](const Json& shard) {
    contents.shards.push_back(shard.at("dataPath").name());
    file.require_at_most(contents.shards.size(), kMostFiles, "shards");
    shard.at("records").for_each_element([&](const Json& fields) {
      contents.tensors.push_back(tvm_record(file, fields, contents.shards.size() - 1));
      file.require_at_most(contents.tensors.size(), kMostTensors, "tensors");
    });
  });
  keep_last_of_each_name(contents.tensors);
  contents.aligned = [&file]() -> std::vector<Segment> {
    file.refuse(
        "is TVM's tensor cache, whose shards zcopy does not rewrite; let zcopy's own cache ",
        "align its tensors, as `zcopy cache prepare` does");
  };
  return contents;
}

}  // namespace zcopy::weights
