// What each tensor is to become: its size, and the pieces in which the device can hold it.
#pragma once

#include "weights/formats/model.hpp"
#include "weights/request.hpp"

namespace zcopy::weights {

// Bytes of a tensor that lie in one buffer. Nearly every tensor is one piece, and an empty one
// none.
struct Piece {
  size_t tensor;
  bool is_prepared;
  uint64_t tensor_bytes;  // In the caller's layout, if it is prepared.
  uint64_t first_byte;
  uint64_t bytes;
};

// Where a piece is in a file or a buffer.
struct Extent {
  size_t piece;
  size_t file;
  uint64_t offset;
  uint64_t bytes;

  uint64_t end() const { return offset + bytes; }
};

// Extents in order that one buffer can hold, with a sub-buffer for each.
using Run = std::span<const Extent>;

// A shorter run is not always worth a mapping and a cl_mem of its own.
inline constexpr uint64_t kLongRunBytes = 4 << 20;

inline uint64_t span_bytes(Run run) { return run.back().end() - run.front().offset; }

// Without the gaps.
inline uint64_t bytes_in(std::span<const Extent> extents) {
  uint64_t bytes = 0;
  for (const Extent& extent : extents) bytes += extent.bytes;
  return bytes;
}

// It borrows from the entry.
zcopy_stored_tensor described(const Entry& tensor);

// In the order of the tensors.
std::vector<Piece> plan_pieces(const Request& request, const Model& model);

// For a piece that is not prepared: its place in the model's files.
Extent stored_extent(const Model& model, std::span<const Piece> pieces, size_t index);

// The pieces one after another, each at a multiple of the alignment.
std::vector<Extent> packed(std::span<const Piece> all, std::span<const size_t> chosen,
                           uint64_t alignment);

// A run is only longer than `most_bytes` if it has one extent.
std::vector<Run> runs_of(std::span<const Extent> extents, uint64_t alignment, uint64_t most_bytes);
// A copy is made in steps of up to 1 GiB, so that its progress shows.
std::vector<Run> runs_to_copy(const Request& request, std::span<const Extent> extents);

}  // namespace zcopy::weights
