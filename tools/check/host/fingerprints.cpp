#include "check/host/fingerprints.hpp"

#include <algorithm>
#include <utility>

#include "check/host/watches.hpp"

namespace zcopy::checker {

Fingerprints::Fingerprints(size_t total_bytes)
    : piece_bytes_(total_bytes > 16 << 20 ? 64 << 10 : 4 << 10) {}

void Fingerprints::take(const Spans& addresses) {
  const Spans missing = addresses - taken_;
  end_watches(missing);
  for (const Span span : missing) {
    for (size_t at = span.begin, end = 0; at < span.end; at = end) {
      end = std::min(span.end, at + piece_bytes_ - at % piece_bytes_);
      pieces_[at] = {end, hash_of({at, end - at})};
    }
  }
  taken_ += missing;
  compared_ = compared_ - missing;
}

void Fingerprints::forget(const Spans& addresses) {
  Spans dropped;
  for (const Span span : addresses& taken_) {
    auto piece = pieces_.upper_bound(span.begin);
    if (piece != pieces_.begin() && std::prev(piece)->second.end > span.begin) --piece;
    for (; piece != pieces_.end() && piece->first < span.end; piece = pieces_.erase(piece))
      dropped.add({piece->first, piece->second.end});
  }
  if (!dropped.empty()) taken_ = taken_ - dropped;
}

std::optional<Span> Fingerprints::first_change(const Spans& addresses, uint64_t turn) {
  if (std::exchange(turn_, turn) != turn) compared_ = {};
  const Spans wanted = (addresses & taken_) - compared_;
  compared_ += wanted;
  end_watches(wanted);
  for (const Span span : wanted) {
    for (auto piece = pieces_.lower_bound(span.begin);
         piece != pieces_.end() && piece->second.end <= span.end; ++piece) {
      const Span bytes{piece->first, piece->second.end};
      if (hash_of({bytes.begin, bytes.bytes()}) != piece->second.hash) return bytes;
    }
  }
  return std::nullopt;
}

}  // namespace zcopy::checker
