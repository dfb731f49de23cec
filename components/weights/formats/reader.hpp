// Reads the bytes of a file of weights, and refuses to go past the end.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "weights/message.hpp"

namespace zcopy::weights {

class Reader {
 public:
  // `shown` is what messages call the file.
  explicit Reader(std::string shown) : shown_(std::move(shown)) {}
  Reader(Reader&&) = default;
  virtual ~Reader() = default;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ZCOPY_ERROR_FILE, shown_, " ", parts...);
  }
  template <class... Parts>
  [[noreturn]] void refuse_damage(const Parts&... parts) const {
    refuse("is damaged: ", parts..., "; download or save it again");
  }
  // Refuses the file if it has more than `limit` of `what`.
  void require_at_most(uint64_t count, uint64_t limit, const char* what) const {
    if (count > limit) refuse(limit_message(concat("more than ", limit, " ", what)));
  }

  const std::string& shown() const { return shown_; }
  uint64_t position() const { return position_; }
  void seek(uint64_t position);
  void skip(uint64_t count, uint64_t bytes_each = 1) {
    require_left(count, bytes_each);
    position_ += count * bytes_each;
  }
  void read(std::span<char> to) {
    const uint64_t start = position_;
    skip(to.size());
    if (start >= window_start_ && position_ <= window_start_ + window_.size()) {
      std::memcpy(to.data(), window_.data() + (start - window_start_), to.size());
    } else {
      read_past_window(start, to);
    }
  }
  std::string text(uint64_t bytes);
  template <class T>
  T value() {
    T result{};
    read({reinterpret_cast<char*>(&result), sizeof result});
    return result;
  }
  // The next read then comes from the file as it is now.
  void free_window() { std::string().swap(window_); }

  uint64_t size = 0;

 private:
  void require_left(uint64_t count, uint64_t bytes_each) const {
    if (count > (size - position_) / bytes_each) refuse_as_cut_short();
  }
  [[noreturn]] void refuse_as_cut_short() const;
  void read_past_window(uint64_t start, std::span<char> to);

  // The bytes are inside the file.
  virtual void read_at(uint64_t position, std::span<char> to) = 0;
  virtual std::string limit_message(const std::string& excess) const {
    return "has " + excess + ", which is zcopy's limit; if it is not damaged, save a smaller one";
  }

  std::string shown_;
  uint64_t position_ = 0;
  // Bytes that were read ahead, since a header has very many short values.
  std::string window_;
  uint64_t window_start_ = 0;
};

}  // namespace zcopy::weights
