#include "weights/aligned_copy.hpp"

#include <algorithm>

namespace zcopy::weights {

AlignedCopy::AlignedCopy(Reader& original, const std::vector<Piece>& pieces)
    : Reader(original.path), original_(original), pieces_(pieces) {
  const Piece& last = pieces.back();
  size = last.to + last.text.size() + last.bytes;
  read_contents(*this);
  seek(0);
}

void AlignedCopy::read_at(uint64_t position, char* to, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;)
    done += read_part(position + done, to + done, bytes - done);
}

uint64_t AlignedCopy::read_part(uint64_t position, char* to, uint64_t most_bytes) {
  const auto next = std::ranges::upper_bound(pieces_, position, {}, &Piece::to);
  const Piece& piece = *std::prev(next);
  const uint64_t text_end = piece.to + piece.text.size();
  if (position < text_end) {
    return piece.text.copy(to, static_cast<size_t>(most_bytes),
                           static_cast<size_t>(position - piece.to));
  }
  if (position < text_end + piece.bytes) {
    const uint64_t bytes = std::min(most_bytes, text_end + piece.bytes - position);
    original_.seek(piece.from + (position - text_end));
    original_.read(to, bytes);
    return bytes;
  }
  // The file ends with its last piece, so another follows these zeros.
  const uint64_t zeros = std::min(most_bytes, next->to - position);
  std::fill_n(to, zeros, '\0');
  return zeros;
}

std::string AlignedCopy::damage_message(const std::string& cause) const {
  return "cannot be aligned, since zcopy would refuse the padded copy: " + cause +
         "; use the file as it is, or split it";
}

}  // namespace zcopy::weights
