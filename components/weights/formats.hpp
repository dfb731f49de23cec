// Where the tensors of a file of weights are, and how to lay the same file out aligned.
#pragma once

#include <cstdint>
#include <filesystem>
#include <sstream>
#include <zcopy/cpp/base.hpp>

namespace zcopy::weights {

// What every driver that works in place is content with.
inline constexpr uint64_t kAlignment = 4096;
// The limit of safetensors, which zcopy applies to every header that it holds in memory.
inline constexpr uint64_t kMostHeaderBytes = 100'000'000;

inline uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// The largest power of two that divides the size, as far as that matters. In a format with no gaps,
// the most even sizes go first, so that each tensor is at least as aligned as its own size.
inline uint64_t evenness(uint64_t size) {
  const uint64_t bits = size | kAlignment;
  return bits & (~bits + 1);
}

// Paths are UTF-8 on every system.
inline std::filesystem::path path_of(const std::string& text) {
  return std::u8string(text.begin(), text.end());
}

template <class T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Reads the bytes of a file, and refuses to go past the end.
class Reader {
 public:
  explicit Reader(std::string file_path) : path(std::move(file_path)) {}
  virtual ~Reader() = default;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    std::ostringstream message;
    ((message << "'" << path << "' ") << ... << parts);
    std::string text = message.str();
    std::erase(text, '\0');
    throw Error(ZCOPY_ERROR_FILE, text);
  }
  template <class... Parts>
  [[noreturn]] void refuse_damage(const Parts&... parts) const {
    std::ostringstream cause;
    (cause << ... << parts);
    refuse(damage_message(cause.str()));
  }

  uint64_t position() const { return position_; }
  void seek(uint64_t position);
  void skip(uint64_t count, uint64_t bytes_each = 1);
  void read(char* to, uint64_t bytes);
  std::string text(uint64_t bytes);
  template <class T>
  T value() {
    T result{};
    read(reinterpret_cast<char*>(&result), sizeof result);
    return result;
  }
  // The product of the extents.
  uint64_t count_of(const std::string& tensor, const std::vector<int64_t>& shape) const;

  const std::string path;
  uint64_t size = 0;

 private:
  void require(uint64_t count, uint64_t bytes_each) const;
  // The bytes are inside the file.
  virtual void read_at(uint64_t position, char* to, uint64_t bytes) = 0;
  virtual std::string damage_message(const std::string& cause) const {
    return "is damaged: " + cause + "; download or save it again";
  }

  uint64_t position_ = 0;
};

struct Entry {
  std::string name;
  std::string type;
  std::vector<int64_t> shape;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::string shard{};  // The file that holds it, if that is another.
};

// A part of the aligned file: new text at `to`, and after it `bytes` from the old file.
struct Piece {
  uint64_t to;
  std::string text;
  uint64_t from = 0;
  uint64_t bytes = 0;
};

struct Contents {
  std::vector<Entry> tensors;
  // The aligned file, in order, with zeros between the pieces. Empty if the format has none.
  std::vector<Piece> aligned;
  bool is_aligned = false;  // As far as the format allows.
};

// The tensors are sorted by their place, and do not overlap. Those in `file` itself lie inside it.
Contents read_contents(Reader& file);
// For the others, once their shard is open.
void require_inside(const Reader& file, const Entry& tensor);

// These need not check what read_contents does.
Contents read_safetensors(Reader& file);
Contents read_gguf(Reader& file);
Contents read_tvm_parameters(Reader& file);
Contents read_tvm_cache(Reader& file);

}  // namespace zcopy::weights
