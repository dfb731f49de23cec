// GGUF, versions 2 and 3: counts, keys with values, a list of tensors, and their padded bytes.
#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "weights/formats/gguf.hpp"

namespace zcopy::weights {
namespace {

// Most of a GGUF header is a vocabulary, which zcopy passes over and does not hold.
constexpr uint64_t kMostGgufHeaderBytes = 1'000'000'000;
constexpr uint64_t kDefaultAlignment = 32;
// Its value is spaces, as many as put the first tensor of the aligned file at a page.
constexpr std::string_view kPaddingKey = "zcopy.padding";

struct BlockType {
  const char* name;
  uint64_t elements;
  uint64_t bytes;
};

// Some bytes of the header, which the aligned file has too.
struct HeaderPart {
  uint64_t from;
  uint64_t bytes;
};

struct ListedTensor {
  Entry entry;
  HeaderPart description;  // All but its offset.
  bool has_known_type = true;
};

struct Keys {
  uint64_t alignment = kDefaultAlignment;
  std::vector<HeaderPart> kept;  // Those that the aligned file has too.
};

// By GGUF's number for a value's type. Texts and arrays have no fixed size.
constexpr std::array<uint64_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

void require_header_within_limit(const Reader& file) {
  file.require_at_most(file.position(), kMostGgufHeaderBytes, "bytes in its header");
}

void skip_values(Reader& file, uint32_t type, uint64_t count, int depth = 0) {
  if (type >= kValueBytes.size() || depth > 8) file.refuse_damage("a value has no known type");
  if (kValueBytes[type] != 0) return file.skip(count, kValueBytes[type]);
  // Each of the others has a length of eight bytes.
  file.require_at_most(count, kMostGgufHeaderBytes / 8, "texts in an array");
  for (; count > 0; --count) {
    if (type == kGgufText) {
      file.skip(file.value<uint64_t>());
    } else {
      const auto inner = file.value<uint32_t>();
      skip_values(file, inner, file.value<uint64_t>(), depth + 1);
    }
    require_header_within_limit(file);
  }
}

uint64_t read_count(Reader& file, const std::string& key, uint32_t type) {
  if (type >= kValueBytes.size() || kValueBytes[type] == 0)
    file.refuse_damage("its ", in_quotes(key), " is no number");
  uint64_t count = 0;
  file.read({reinterpret_cast<char*>(&count), static_cast<size_t>(kValueBytes[type])});
  return count;
}

Keys read_keys(Reader& file, uint64_t count, Contents& contents) {
  Keys keys;
  for (; count > 0; --count) {
    const uint64_t first = file.position();
    const std::string key = read_name(file);
    const auto type = file.value<uint32_t>();
    if (key == kGgufAlignmentKey) {
      keys.alignment = file.value<uint32_t>();
      if (type != kGgufUint32 || !std::has_single_bit(keys.alignment))
        file.refuse_damage("its alignment is not a power of two in 32 bits");
      if (keys.alignment != kDefaultAlignment) continue;
    } else if (key == "split.no") {
      contents.split.number = read_count(file, key, type);
    } else if (key == "split.count") {
      contents.split.count = read_count(file, key, type);
    } else if (key == "split.tensors.count") {
      contents.split.tensors_in_all = read_count(file, key, type);
    } else if (type == kGgufText && std::ranges::count(kCacheLabelKeys, key) > 0) {
      contents.cache_labels[key] = read_name(file);
    } else {
      skip_values(file, type, 1);
    }
    require_header_within_limit(file);
    if (key != kPaddingKey) keys.kept.push_back({first, file.position() - first});
  }
  return keys;
}

// Its offset counts from the start of the data. With an unknown type, its size is left as zero.
ListedTensor read_tensor(Reader& file) {
  // By ggml's number.
  static const std::map<uint32_t, BlockType> types{
      {0, {"float32", 1, 4}},     {1, {"float16", 1, 2}},     {2, {"q4_0", 32, 18}},
      {3, {"q4_1", 32, 20}},      {6, {"q5_0", 32, 22}},      {7, {"q5_1", 32, 24}},
      {8, {"q8_0", 32, 34}},      {9, {"q8_1", 32, 36}},      {10, {"q2_k", 256, 84}},
      {11, {"q3_k", 256, 110}},   {12, {"q4_k", 256, 144}},   {13, {"q5_k", 256, 176}},
      {14, {"q6_k", 256, 210}},   {15, {"q8_k", 256, 292}},   {16, {"iq2_xxs", 256, 66}},
      {17, {"iq2_xs", 256, 74}},  {18, {"iq3_xxs", 256, 98}}, {19, {"iq1_s", 256, 50}},
      {20, {"iq4_nl", 32, 18}},   {21, {"iq3_s", 256, 110}},  {22, {"iq2_s", 256, 82}},
      {23, {"iq4_xs", 256, 136}}, {24, {"int8", 1, 1}},       {25, {"int16", 1, 2}},
      {26, {"int32", 1, 4}},      {27, {"int64", 1, 8}},      {28, {"float64", 1, 8}},
      {29, {"iq1_m", 256, 56}},   {30, {"bfloat16", 1, 2}},   {34, {"tq1_0", 256, 54}},
      {35, {"tq2_0", 256, 66}},   {39, {"mxfp4", 32, 17}},    {40, {"nvfp4", 64, 36}},
      {41, {"q1_0", 128, 18}},    {42, {"q2_0", 64, 18}}};
  const uint64_t first = file.position();
  Entry entry;
  entry.name = read_name(file);
  const auto axes = file.value<uint32_t>();
  file.require_at_most(axes, kMostAxes, "axes in a tensor");
  for (uint32_t i = 0; i < axes; ++i)
    entry.shape.insert(entry.shape.begin(), file.value<int64_t>());
  const uint64_t count = element_count(file, entry);
  const auto number = file.value<uint32_t>();
  const HeaderPart description{first, file.position() - first};
  entry.offset = file.value<uint64_t>();

  const auto known = types.find(number);
  if (known == types.end()) {
    entry.type = concat("ggml_type_", number);
    return {std::move(entry), description, false};
  }
  const BlockType& type = known->second;
  if ((axes > 0 ? static_cast<uint64_t>(entry.shape.back()) : 1) % type.elements != 0)
    file.refuse_damage("the rows of ", in_quotes(entry.name), " are not whole blocks of its type");
  entry.type = type.name;
  entry.bytes = count / type.elements * type.bytes;
  return {std::move(entry), description};
}

// The header does not state a tensor's size, so one of an unknown type gets all bytes up to the
// next.
void size_unknown_tensors(const Reader& file, std::vector<ListedTensor>& list) {
  std::vector<uint64_t> starts{file.size};
  for (const ListedTensor& tensor : list) starts.push_back(tensor.entry.offset);
  std::ranges::sort(starts);
  for (ListedTensor& tensor : list) {
    Entry& entry = tensor.entry;
    if (tensor.has_known_type || element_count(file, entry) == 0) continue;
    const auto next = std::ranges::upper_bound(starts, entry.offset);
    // With nothing after it, the file is cut short, and one byte gets it refused as such.
    entry.bytes = next != starts.end() ? *next - entry.offset : 1;
  }
}

uint64_t padded_size(const Entry& tensor) { return round_up(tensor.bytes, kDefaultAlignment); }

// llama.cpp's tools copy general.alignment to the files that they write, yet lay those out with the
// default. So the aligned file keeps to the default, and ggml then allows no further gaps between
// tensors. That leaves two things to choose: the length of the header, and the tensors' order.
std::vector<Segment> aligned_gguf(const Reader& file, const std::vector<HeaderPart>& keys,
                                  std::vector<ListedTensor> list) {
  for (const ListedTensor& tensor : list) {
    if (tensor.has_known_type) continue;
    file.refuse("cannot be aligned, since the exact size of ", in_quotes(tensor.entry.name),
                ", of the type ", tensor.entry.type,
                ", is unknown; let the cache align it, as `zcopy cache prepare` does");
  }
  std::ranges::stable_sort(list, std::greater(), [](const ListedTensor& tensor) {
    return evenness(padded_size(tensor.entry));
  });
  std::vector<Segment> segments;
  uint64_t end = 0;
  const auto add_text = [&](const std::string& text) {
    segments.push_back({end, text});
    end += text.size();
  };
  const auto add_copy = [&](uint64_t from, uint64_t bytes) {
    segments.push_back({end, "", from, bytes});
    end += bytes;
  };

  add_copy(0, 16);  // The magic, the version and the count of tensors.
  add_text(little_endian<uint64_t>(keys.size() + 1));
  for (const HeaderPart& key : keys) add_copy(key.from, key.bytes);

  add_text(with_length(kPaddingKey) + little_endian(kGgufText));
  uint64_t unpadded = end + sizeof(uint64_t);
  for (const ListedTensor& tensor : list) unpadded += tensor.description.bytes + sizeof(uint64_t);
  const uint64_t spaces = round_up(unpadded, kPage) - unpadded;
  add_text(with_length(std::string(static_cast<size_t>(spaces), ' ')));

  uint64_t offset = 0;
  for (const ListedTensor& tensor : list) {
    add_copy(tensor.description.from, tensor.description.bytes);
    add_text(little_endian(offset));
    offset += padded_size(tensor.entry);
  }
  for (const ListedTensor& tensor : list) {
    add_copy(tensor.entry.offset, tensor.entry.bytes);
    end = round_up(end, kDefaultAlignment);
  }
  // ggml also reads the padding after the last tensor.
  add_text("");
  return segments;
}

}  // namespace

Contents read_gguf(Reader& file) {
  file.skip(4);
  if (const auto version = file.value<uint32_t>(); version != 2 && version != 3) {
    if ((version & 0xFFFF) == 0 && version != 0)
      file.refuse(
          "is big-endian, and kernels would misread it; convert it with gguf-convert-endian");
    file.refuse("has GGUF's version ", version, "; convert it to version 2 or 3");
  }
  const auto tensor_count = file.value<uint64_t>();
  const auto key_count = file.value<uint64_t>();
  file.require_at_most(tensor_count, kMostTensors, "tensors");
  file.require_at_most(key_count, kMostTensors, "keys");
  Contents contents;
  Keys keys = read_keys(file, key_count, contents);

  const uint64_t list_start = file.position();
  std::vector<ListedTensor> list;
  while (list.size() < tensor_count) {
    const Entry& tensor = list.emplace_back(read_tensor(file)).entry;
    if (tensor.offset % keys.alignment != 0 || tensor.offset > INT64_MAX)
      file.refuse_damage("the tensor ", in_quotes(tensor.name), " has the offset ", tensor.offset);
    file.require_at_most(file.position() - list_start, kMostHeaderBytes,
                         "bytes in its list of tensors");
  }
  for (ListedTensor& tensor : list)
    tensor.entry.offset += round_up(file.position(), keys.alignment);
  size_unknown_tensors(file, list);

  for (const ListedTensor& tensor : list) contents.tensors.push_back(tensor.entry);
  const bool is_aligned = std::ranges::all_of(contents.tensors, [](const Entry& tensor) {
    return tensor.bytes == 0 || tensor.offset % evenness(padded_size(tensor)) == 0;
  });
  contents.gains_by_aligning =
      !is_aligned && std::ranges::all_of(list, &ListedTensor::has_known_type);
  contents.aligned = [&file, kept = std::move(keys.kept), all = std::move(list)] {
    return aligned_gguf(file, kept, all);
  };
  return contents;
}

}  // namespace zcopy::weights
