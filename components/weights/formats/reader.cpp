#include "weights/formats/reader.hpp"

#include <algorithm>

namespace zcopy::weights {

void Reader::refuse_as_cut_short() const {
  refuse("is cut short or damaged: its header describes more than its ", size,
         " bytes; download or save it again");
}

void Reader::seek(uint64_t position) {
  if (position > size) refuse_as_cut_short();
  position_ = position;
}

void Reader::read_past_window(uint64_t start, std::span<char> to) {
  constexpr uint64_t kWindowBytes = 32 << 10;
  if (to.size() >= kWindowBytes) return read_at(start, to);
  window_start_ = start;
  window_.resize(static_cast<size_t>(std::min(kWindowBytes, size - start)));
  read_at(start, window_);
  window_.copy(to.data(), to.size());
}

std::string Reader::text(uint64_t bytes) {
  require_left(bytes, 1);
  std::string result(static_cast<size_t>(bytes), '\0');
  read(result);
  return result;
}

}  // namespace zcopy::weights
