// The header of a cache file. The file is GGUF, with one tensor of int8 for each piece.
//
// A load works out the header that its file must have, and compares the two. So nothing that a
// damaged file says is ever believed.
#pragma once

#include "weights/plan.hpp"

namespace zcopy::weights {

struct CacheLabels {
  std::string model;
  std::string layout;
  std::string device;
};

class CacheHeader {
 public:
  // The two hashes that a header has beside its fixed part.
  struct Hashes {
    std::string source;    // Of what tells one version of the model from another.
    std::string checksum;  // Of all bytes after the header.
  };

  // There is a name for each extent.
  CacheHeader(const CacheLabels& labels, uint64_t alignment, std::span<const Extent> extents,
              std::span<const std::string_view> names);

  // With its padding.
  size_t size() const { return bytes_.size(); }
  std::string bytes(const Hashes& hashes) const;
  // Empty unless the rest of `found` is this header.
  std::optional<Hashes> hashes_in(const std::string& found) const;

 private:
  std::string bytes_;
  size_t source_at_;
  size_t checksum_at_;
};

}  // namespace zcopy::weights
