// Hashes of host memory, piece by piece, which show later where it has been written.
#pragma once

#include <map>
#include <optional>

#include "watch/spans.hpp"

namespace zcopy::checker {

using namespace watch;

class Fingerprints {
 public:
  explicit Fingerprints(size_t total_bytes);

  // Of those addresses that have none.
  void take(const Spans& addresses);
  // Of every piece that meets them.
  void forget(const Spans& addresses);
  // The first piece within the addresses that has changed. A piece is read only once in a `turn`.
  std::optional<Span> first_change(const Spans& addresses, uint64_t turn);

 private:
  struct Piece {
    size_t end;
    size_t hash;
  };

  size_t piece_bytes_;
  std::map<size_t, Piece> pieces_;  // By first address.
  Spans taken_;
  uint64_t turn_ = 0;
  Spans compared_;  // In that turn.
};

}  // namespace zcopy::checker
