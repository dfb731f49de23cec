#include "weights/formats/aligned_copy.hpp"

#include <algorithm>

namespace zcopy::weights {

AlignedCopy::AlignedCopy(Reader& original, std::vector<Segment> segments)
    : Reader(original.shown()), original_(original), segments_(std::move(segments)) {
  const Segment& last = segments_.back();
  size = last.to + last.text.size() + last.bytes;
  read_contents(*this);
  seek(0);
}

void AlignedCopy::read_at(uint64_t position, std::span<char> to) {
  for (size_t done = 0; done < to.size();) done += read_part(position + done, to.subspan(done));
}

size_t AlignedCopy::read_part(uint64_t position, std::span<char> to) {
  const auto next = std::ranges::upper_bound(segments_, position, {}, &Segment::to);
  const Segment& segment = *std::prev(next);
  const auto up_to = [&](uint64_t end) {
    return to.first(static_cast<size_t>(std::min<uint64_t>(to.size(), end - position)));
  };
  const uint64_t text_end = segment.to + segment.text.size();
  if (position < text_end)
    return segment.text.copy(to.data(), to.size(), static_cast<size_t>(position - segment.to));
  if (position < text_end + segment.bytes) {
    const std::span old = up_to(text_end + segment.bytes);
    original_.seek(segment.from + (position - text_end));
    original_.read(old);
    return old.size();
  }
  // The file ends with its last segment, so another follows these zeros.
  const std::span zeros = up_to(next->to);
  std::ranges::fill(zeros, '\0');
  return zeros.size();
}

std::string AlignedCopy::limit_message(const std::string& excess) const {
  return "cannot be aligned, since the padded copy would have " + excess +
         ", which is zcopy's limit; use the file as it is, or with the cache";
}

}  // namespace zcopy::weights
