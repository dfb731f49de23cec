// Copies pieces into device memory, one after another.
#pragma once

#include "weights/ranges.hpp"

namespace zcopy::weights {

// The chosen pieces are in order, and are all prepared or all as stored. Returns their bytes.
uint64_t pack(const Request& request, Model& model, std::span<const Piece> pieces,
              std::span<const size_t> chosen, Ranges& ranges);

}  // namespace zcopy::weights
