// Finds or writes the file that holds some of a model's pieces, ready for the device.
#pragma once

#include "weights/plan.hpp"

namespace zcopy::weights {

struct CacheReport {
  zcopy_cache_outcome outcome = ZCOPY_CACHE_UNUSED;
  std::string reason = "it was not asked for";
};

struct CachedPieces {
  File file;
  std::vector<Extent> extents;
};

// Empty if the cache cannot be used, and then the report says why. A failure of the model's files
// or of a callback is thrown.
std::optional<CachedPieces> open_cache(const Request& request, Model& model,
                                       std::span<const Piece> pieces,
                                       std::span<const size_t> chosen, CacheReport& report);

}  // namespace zcopy::weights
