// GGUF, versions 2 and 3: counts, keys with values, a list of tensors, and their padded bytes.
#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "weights/formats.hpp"

namespace zcopy::weights {
namespace {

constexpr uint32_t kGgufUint32 = 4;
constexpr uint32_t kGgufText = 8;
constexpr uint32_t kGgufArray = 9;
constexpr std::string_view kAlignmentKey = "general.alignment";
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
};

void skip_values(Reader& file, uint32_t type, uint64_t count, int depth = 0) {
  constexpr std::array<uint64_t, 13> kBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  if (type >= kBytes.size() || depth > 8) file.refuse_damage("a value has no known type");
  if (kBytes[type] != 0) return file.skip(count, kBytes[type]);
  if (count > file.size / 8) file.skip(count, 8);
  for (; count > 0; --count) {
    const uint32_t inner = type == kGgufArray ? file.value<uint32_t>() : 0;
    const auto length = file.value<uint64_t>();
    type == kGgufText ? file.skip(length) : skip_values(file, inner, length, depth + 1);
  }
}

Entry gguf_entry(Reader& file) {
  // By ggml's number. Number 9 is left out: only ggml's own temporaries have it.
  static const std::map<uint32_t, BlockType> types{
      {0, {"float32", 1, 4}},     {1, {"float16", 1, 2}},     {2, {"q4_0", 32, 18}},
      {3, {"q4_1", 32, 20}},      {6, {"q5_0", 32, 22}},      {7, {"q5_1", 32, 24}},
      {8, {"q8_0", 32, 34}},      {10, {"q2_k", 256, 84}},    {11, {"q3_k", 256, 110}},
      {12, {"q4_k", 256, 144}},   {13, {"q5_k", 256, 176}},   {14, {"q6_k", 256, 210}},
      {15, {"q8_k", 256, 292}},   {16, {"iq2_xxs", 256, 66}}, {17, {"iq2_xs", 256, 74}},
      {18, {"iq3_xxs", 256, 98}}, {19, {"iq1_s", 256, 50}},   {20, {"iq4_nl", 32, 18}},
      {21, {"iq3_s", 256, 110}},  {22, {"iq2_s", 256, 82}},   {23, {"iq4_xs", 256, 136}},
      {24, {"int8", 1, 1}},       {25, {"int16", 1, 2}},      {26, {"int32", 1, 4}},
      {27, {"int64", 1, 8}},      {28, {"float64", 1, 8}},    {29, {"iq1_m", 256, 56}},
      {30, {"bfloat16", 1, 2}},   {34, {"tq1_0", 256, 54}},   {35, {"tq2_0", 256, 66}},
      {39, {"mxfp4", 32, 17}},    {40, {"nvfp4", 64, 36}},    {41, {"q1_0", 128, 18}}};
  Entry entry;
  entry.name = file.text(file.value<uint64_t>());
  const auto axes = file.value<uint32_t>();
  if (axes > 4) file.refuse_damage("the tensor '", entry.name, "' has ", axes, " axes");
  for (uint32_t i = 0; i < axes; ++i)
    entry.shape.insert(entry.shape.begin(), file.value<int64_t>());
  const auto number = file.value<uint32_t>();
  const auto type = types.find(number);
  if (type == types.end()) {
    file.refuse("has the tensor '", entry.name, "' of the unknown type ", number,
                "; save it with a common type");
  }
  const uint64_t count = file.count_of(entry.name, entry.shape);
  if ((axes > 0 ? static_cast<uint64_t>(entry.shape.back()) : 1) % type->second.elements != 0)
    file.refuse_damage("the rows of '", entry.name, "' are not whole blocks of its type");
  entry.type = type->second.name;
  entry.bytes = count / type->second.elements * type->second.bytes;
  entry.offset = file.value<uint64_t>();
  return entry;
}

uint64_t padded_size(const Entry& tensor) { return round_up(tensor.bytes, kDefaultAlignment); }

// llama.cpp's tools copy general.alignment to the files that they write, yet lay those out with the
// default. So the aligned file keeps to the default, and ggml then allows no further gaps between
// tensors. That leaves two things to choose: the length of the header, and the tensors' order.
std::vector<Piece> aligned_gguf(const std::vector<HeaderPart>& keys,
                                std::vector<ListedTensor> list) {
  std::ranges::stable_sort(list, std::greater(), [](const ListedTensor& tensor) {
    return evenness(padded_size(tensor.entry));
  });
  std::vector<Piece> pieces;
  uint64_t end = 0;
  const auto add_text = [&](const std::string& text) {
    pieces.push_back({end, text});
    end += text.size();
  };
  const auto add_copy = [&](uint64_t from, uint64_t bytes) {
    pieces.push_back({end, "", from, bytes});
    end += bytes;
  };

  add_copy(0, 16);  // The magic, the version and the count of tensors.
  add_text(little_endian<uint64_t>(keys.size() + 1));
  for (const HeaderPart& key : keys) add_copy(key.from, key.bytes);

  add_text(little_endian<uint64_t>(kPaddingKey.size()) + std::string(kPaddingKey) +
           little_endian(kGgufText));
  uint64_t unpadded = end + sizeof(uint64_t);
  for (const ListedTensor& tensor : list) unpadded += tensor.description.bytes + sizeof(uint64_t);
  const uint64_t spaces = round_up(unpadded, kAlignment) - unpadded;
  add_text(little_endian(spaces) + std::string(static_cast<size_t>(spaces), ' '));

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
  return pieces;
}

}  // namespace

Contents read_gguf(Reader& file) {
  file.skip(4);
  if (const auto version = file.value<uint32_t>(); version != 2 && version != 3) {
    file.refuse("is big-endian, or has GGUF's version ", version,
                "; convert it to little-endian GGUF of version 2 or 3");
  }
  const auto tensor_count = file.value<uint64_t>();
  const auto key_count = file.value<uint64_t>();
  if (std::max(tensor_count, key_count) > kMostHeaderBytes / 100)
    file.refuse_damage("it lists over ", kMostHeaderBytes / 100, " tensors or keys");

  uint64_t alignment = kDefaultAlignment;
  std::vector<HeaderPart> kept_keys;
  for (uint64_t i = 0; i < key_count; ++i) {
    const uint64_t first = file.position();
    const std::string key = file.text(file.value<uint64_t>());
    const auto type = file.value<uint32_t>();
    if (key == kAlignmentKey) {
      alignment = file.value<uint32_t>();
      if (type != kGgufUint32 || !std::has_single_bit(alignment))
        file.refuse_damage("its alignment is not a power of two in 32 bits");
      if (alignment != kDefaultAlignment) continue;
    } else {
      skip_values(file, type, 1);
    }
    if (key != kPaddingKey) kept_keys.push_back({first, file.position() - first});
  }

  std::vector<ListedTensor> list;
  for (uint64_t i = 0; i < tensor_count; ++i) {
    const uint64_t first = file.position();
    Entry tensor = gguf_entry(file);
    if (tensor.offset % alignment != 0 || tensor.offset > INT64_MAX)
      file.refuse_damage("the tensor '", tensor.name, "' has the offset ", tensor.offset);
    list.push_back({std::move(tensor), {first, file.position() - sizeof(uint64_t) - first}});
  }

  Contents contents;
  for (ListedTensor& tensor : list) {
    tensor.entry.offset += round_up(file.position(), alignment);
    contents.tensors.push_back(tensor.entry);
  }
  contents.is_aligned = std::ranges::all_of(contents.tensors, [](const Entry& tensor) {
    return tensor.bytes == 0 || tensor.offset % evenness(padded_size(tensor)) == 0;
  });
  contents.aligned = aligned_gguf(kept_keys, std::move(list));
  return contents;
}

}  // namespace zcopy::weights
