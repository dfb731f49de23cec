// Where the tensors of a file of weights are, and how to lay the same file out aligned.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "weights/formats/reader.hpp"

namespace zcopy::weights {

// What every driver that works in place is content with.
inline constexpr uint64_t kPage = 4096;

// The limit of safetensors, which zcopy applies to all of a header that it holds in memory.
inline constexpr uint64_t kMostHeaderBytes = 100'000'000;
inline constexpr uint64_t kMostTensors = 1'000'000;
inline constexpr uint64_t kMostNameBytes = 65'535;
inline constexpr uint64_t kMostAxes = 64;
inline constexpr uint64_t kMostFiles = 65'535;

inline uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// The largest power of two that divides the size, as far as that matters. In a format with no gaps,
// the most even sizes go first, so that each tensor is at least as aligned as its own size.
inline uint64_t evenness(uint64_t size) {
  const uint64_t bits = size | kPage;
  return bits & (~bits + 1);
}

template <class T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}
// As GGUF and TVM store a text.
inline std::string with_length(std::string_view text) {
  return little_endian<uint64_t>(text.size()).append(text);
}

struct Entry {
  std::string name;
  std::string type;
  std::vector<int64_t> shape;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  size_t file = 0;  // Among an index's shards, or among a model's files.
};

// A part of the aligned file: new text at `to`, and after it `bytes` from the old file.
struct Segment {
  uint64_t to;
  std::string text;
  uint64_t from = 0;
  uint64_t bytes = 0;
};

// Which part of a split GGUF file this is, counting from zero.
struct Split {
  uint64_t number = 0;
  uint64_t count = 0;
  std::optional<uint64_t> tensors_in_all;
};

struct Contents {
  enum class Kind { kTensors, kSafetensorsIndex, kTvmIndex };

  Kind kind = Kind::kTensors;
  // Sorted by their place. Only those of a TVM index may overlap, as tied weights do. Those of a
  // safetensors index have only a name and a file.
  std::vector<Entry> tensors;
  std::vector<std::string> shards;  // The files that an index names, from its own folder.
  Split split;
  std::map<std::string, std::string> cache_labels;  // Only a cache file has any.

  // Gives the aligned file, in order, with zeros between the segments. It throws if there is none.
  std::function<std::vector<Segment>()> aligned;
  bool gains_by_aligning = false;
};

// The reader must outlive the result.
Contents read_contents(Reader& file);
// For the tensors of a TVM index, once their shard is open.
void require_inside(const Reader& file, const Entry& tensor);

// What the formats share.
std::string read_name(Reader& file);
uint64_t element_count(const Reader& file, const Entry& tensor);
// As the own readers of safetensors and of TVM do.
void keep_last_of_each_name(std::vector<Entry>& tensors);
void sort_by_place(std::vector<Entry>& tensors);

// These need not check what read_contents does.
class Json;
Contents read_safetensors(Reader& file);
Contents read_safetensors_index(const Reader& file, const Json& weight_map);
Contents read_gguf(Reader& file);
Contents read_tvm_parameters(Reader& file);
Contents read_tvm_index(const Reader& file, const Json& shards);

}  // namespace zcopy::weights
