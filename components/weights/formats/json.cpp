#include "weights/formats/json.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

namespace zcopy::weights {
namespace {

// That of safetensors' own parser.
constexpr uint64_t kMostDepth = 128;

void drop_spaces(std::string_view& text) {
  text.remove_prefix(std::ranges::find_if_not(text, Json::is_space) - text.begin());
}

// The position of the quote that ends the string at `first`. Past the text if there is none.
size_t end_of_string(std::string_view text, size_t first) {
  size_t at = first + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at;
}

}  // namespace

void Json::refuse(const std::string& expected, std::string_view found) const {
  file_->refuse_damage("its JSON has ", found.empty() ? "nothing" : in_quotes(found.substr(0, 40)),
                       " in place of ", expected);
}

Json Json::parse(const Reader& file, std::string_view text) {
  const Json value = Json(file, text).next_value(text);
  drop_spaces(text);
  if (!text.empty()) value.refuse("its end", text);
  return value;
}

Json Json::next_value(std::string_view& rest) const {
  drop_spaces(rest);
  uint64_t depth = 0;
  size_t end = 0;
  for (; end < rest.size(); ++end) {
    const char letter = rest[end];
    const bool closes = letter == '}' || letter == ']';
    if (depth == 0 && (closes || letter == ',' || letter == ':' || is_space(letter))) break;
    if (letter == '"') {
      end = end_of_string(rest, end);
    } else if (letter == '{' || letter == '[') {
      ++depth;
      file_->require_at_most(depth, kMostDepth, "levels of brackets in its JSON");
    } else if (closes) {
      --depth;
    }
  }
  if (depth > 0 || end > rest.size()) refuse("a closing bracket or quote", "");
  if (end == 0) refuse("a value", rest);
  const Json value(*file_, rest.substr(0, end));
  rest.remove_prefix(end);
  return value;
}

void Json::next_letter(std::string_view& rest, char expected) const {
  drop_spaces(rest);
  if (!rest.starts_with(expected)) refuse(in_quotes({&expected, 1}), rest);
  rest.remove_prefix(1);
}

void Json::for_each_item(std::string_view brackets,
                         const std::function<void(std::string_view&)>& take_one) const {
  std::string_view rest = source_;
  next_letter(rest, brackets.front());
  drop_spaces(rest);
  for (uint64_t taken = 0; rest != brackets.substr(1); ++taken) {
    // This allows one item more, since a safetensors header has its metadata beside the tensors.
    file_->require_at_most(taken, kMostTensors, "tensors or other entries");
    if (taken > 0) next_letter(rest, ',');
    take_one(rest);
    drop_spaces(rest);
  }
}

void Json::for_each_member(const std::function<void(std::string, const Json&)>& take) const {
  for_each_item("{}", [&](std::string_view& rest) {
    std::string key = next_value(rest).name();
    next_letter(rest, ':');
    take(std::move(key), next_value(rest));
  });
}

void Json::for_each_element(const std::function<void(const Json&)>& take) const {
  for_each_item("[]", [&](std::string_view& rest) { take(next_value(rest)); });
}

std::optional<Json> Json::find(std::string_view key) const {
  std::optional<Json> found;
  for_each_member([&](const std::string& other, const Json& value) {
    if (other == key) found = value;
  });
  return found;
}

Json Json::at(std::string_view key) const {
  const std::optional<Json> found = find(key);
  if (!found) refuse("an object with " + in_quotes(key), source_);
  return *found;
}

std::string Json::name() const {
  if (!source_.starts_with('"') || end_of_string(source_, 0) != source_.size() - 1)
    refuse("a string", source_);
  const std::string_view inside = source_.substr(1, source_.size() - 2);
  file_->require_at_most(inside.size(), kMostNameBytes, "bytes in a name");
  if (inside.find('\\') == std::string_view::npos) return std::string(inside);
  const auto decoded = nlohmann::json::parse(source_, nullptr, false);
  if (!decoded.is_string()) refuse("a string", source_);
  return decoded.get<std::string>();
}

uint64_t Json::whole_number() const {
  const char* end = source_.data() + source_.size();
  int64_t number = -1;
  if (std::from_chars(source_.data(), end, number).ptr != end || number < 0)
    refuse("a whole number", source_);
  return static_cast<uint64_t>(number);
}

std::vector<int64_t> Json::whole_numbers() const {
  std::vector<int64_t> extents;
  for_each_element([&](const Json& extent) {
    extents.push_back(static_cast<int64_t>(extent.whole_number()));
    file_->require_at_most(extents.size(), kMostAxes, "axes in a tensor");
  });
  return extents;
}

}  // namespace zcopy::weights
