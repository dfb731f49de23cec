// Safetensors: the length of a JSON header, that header, and the tensors with no gaps between them.
#include <algorithm>
#include <map>

#include "weights/formats/json.hpp"

namespace zcopy::weights {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";

// Its offset counts from the end of the header.
Entry safetensors_entry(const Reader& file, std::string name, const Json& fields) {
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
  const std::vector<int64_t> range = fields.at("data_offsets").whole_numbers();
  if (range.size() != 2 || range[1] < range[0])
    file.refuse_damage("the tensor ", in_quotes(name), " has no first and last offset");
  Entry entry{std::move(name), fields.at("dtype").name(), fields.at("shape").whole_numbers(),
              static_cast<uint64_t>(range[0]), static_cast<uint64_t>(range[1] - range[0])};
  const uint64_t count = element_count(file, entry);
  const auto known = types.find(entry.type);
  if (known == types.end()) {
    // Its size is not checked, so it must not pass for a type that callers know.
    entry.type.insert(0, "safetensors_type_");
    return entry;
  }

  entry.type = known->second.first;
  const uint64_t bits = count * known->second.second;
  if (bits % 8 != 0 || bits / 8 != entry.bytes) {
    file.refuse_damage("the tensor ", in_quotes(entry.name), " has bytes ", range[0], " to ",
                       range[1], ", and its shape and type need ", bits / 8);
  }
  return entry;
}

std::string read_json_header(Reader& file) {
  file.seek(0);
  const auto bytes = file.value<uint64_t>();
  file.require_at_most(bytes, kMostHeaderBytes, "bytes in its header");
  return file.text(bytes);
}

// The header with no padding, and with other text for these tensors' data_offsets.
std::string with_offsets(const Json& header, const std::map<std::string, std::string>& offsets) {
  std::string result;
  const char* copied = header.source().data();
  header.for_each_member([&](const std::string& name, const Json& fields) {
    if (name == kMetadataKey) return;
    const std::string_view old = fields.at("data_offsets").source();
    result.append(copied, old.data()).append(offsets.at(name));
    copied = old.data() + old.size();
  });
  return result.append(copied, header.source().data() + header.source().size());
}

// It reads the header again, so that a mere load need not keep its text.
std::vector<Segment> aligned_safetensors(Reader& file) {
  std::vector<Entry> tensors = read_safetensors(file).tensors;
  const std::string old_header = read_json_header(file);
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const Entry& tensor) { return evenness(tensor.bytes); });
  std::vector<Segment> segments{{0, ""}};
  std::map<std::string, std::string> offsets;
  uint64_t end = 0;
  for (const Entry& tensor : tensors) {
    offsets[tensor.name] = concat('[', end, ',', end + tensor.bytes, ']');
    segments.push_back({end, "", tensor.offset, tensor.bytes});
    end += tensor.bytes;
  }
  // What follows the last tensor stays after it.
  const uint64_t old_end = file.position() + end;
  segments.push_back({end, "", old_end, file.size - old_end});

  std::string header = with_offsets(Json::parse(file, old_header), offsets);
  header.resize(static_cast<size_t>(round_up(header.size() + 8, kPage) - 8), ' ');
  for (Segment& segment : segments) segment.to += 8 + header.size();
  segments.front() = {0, with_length(header)};
  return segments;
}

}  // namespace

Contents read_safetensors(Reader& file) {
  const std::string text = read_json_header(file);
  const Json header = Json::parse(file, text);
  // Counting first refuses too many before they take any memory.
  uint64_t count = 0;
  header.for_each_member([&](const std::string& name, const Json& /*fields*/) {
    if (name != kMetadataKey) ++count;
    file.require_at_most(count, kMostTensors, "tensors");
  });
  Contents contents;
  std::vector<Entry>& tensors = contents.tensors;
  tensors.reserve(static_cast<size_t>(count));
  header.for_each_member([&](std::string name, const Json& fields) {
    if (name != kMetadataKey) tensors.push_back(safetensors_entry(file, std::move(name), fields));
  });
  keep_last_of_each_name(tensors);
  sort_by_place(tensors);

  // Bytes after the last tensor are allowed, as some programs add a signature there.
  uint64_t end = 0;
  for (Entry& tensor : tensors) {
    if (tensor.offset != end)
      file.refuse_damage("the tensor ", in_quotes(tensor.name),
                         " overlaps another or leaves a gap");
    end += tensor.bytes;
    tensor.offset += file.position();
    if (tensor.bytes > 0 && tensor.offset % evenness(tensor.bytes) != 0)
      contents.gains_by_aligning = true;
  }
  contents.aligned = [&file] { return aligned_safetensors(file); };
  return contents;
}

Contents read_safetensors_index(const Reader& file, const Json& weight_map) {
  Contents contents;
  contents.kind = Contents::Kind::kSafetensorsIndex;
  std::map<std::string, size_t> numbers;
  weight_map.for_each_member([&](const std::string& /*name*/, const Json& shard) {
    numbers.try_emplace(shard.name());
    file.require_at_most(numbers.size(), kMostFiles, "shards");
  });
  for (auto& [shard, number] : numbers) {
    number = contents.shards.size();
    contents.shards.push_back(shard);
  }
  weight_map.for_each_member([&](std::string name, const Json& shard) {
    contents.tensors.push_back({std::move(name), "", {}, 0, 0, numbers.at(shard.name())});
  });
  contents.aligned = [&file]() -> std::vector<Segment> {
    file.refuse("is only an index; align each file that it lists, or let the cache align them, as ",
                "`zcopy cache prepare` does");
  };
  return contents;
}

}  // namespace zcopy::weights
