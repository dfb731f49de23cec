// Decides where each piece of a model goes, and puts it there.
#pragma once

#include "weights/cache/cache.hpp"
#include "weights/ranges.hpp"

namespace zcopy::weights {

struct Loaded {
  std::vector<Piece> pieces;
  Ranges ranges;
  Placement placement;
  CacheReport cache;
};

Loaded load(const Request& request, Model& model);

}  // namespace zcopy::weights
