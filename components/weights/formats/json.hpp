// A JSON value as a range of its file's text, which is decoded only where it is used.
//
// A tree of all values would take 35 times the memory of the text. It would also refuse NaN and
// Infinity, which Python writes and reads, and would not say where a value is for `zcopy align`.
#pragma once

#include "weights/formats/contents.hpp"

namespace zcopy::weights {

// Whatever is not as a call expects it refuses the file.
class Json {
 public:
  // Both must outlive the result.
  static Json parse(const Reader& file, std::string_view text);
  static bool is_space(char letter) {
    return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
  }

  std::string_view source() const { return source_; }

  void for_each_member(const std::function<void(std::string key, const Json& value)>& take) const;
  void for_each_element(const std::function<void(const Json& value)>& take) const;
  // The last member with that key.
  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;

  std::string name() const;
  uint64_t whole_number() const;
  // No more of them than a shape may have.
  std::vector<int64_t> whole_numbers() const;

 private:
  Json(const Reader& file, std::string_view source) : file_(&file), source_(source) {}

  // Takes the first value off the text.
  Json next_value(std::string_view& rest) const;
  void next_letter(std::string_view& rest, char expected) const;
  // Calls `take_one` with the rest of the text, for each item between the brackets.
  void for_each_item(std::string_view brackets,
                     const std::function<void(std::string_view& rest)>& take_one) const;
  [[noreturn]] void refuse(const std::string& expected, std::string_view found) const;

  const Reader* file_;
  std::string_view source_;
};

}  // namespace zcopy::weights
