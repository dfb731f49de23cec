// The buffers of a model: a few large ones, and a view of one of those for each piece.
#pragma once

#include "weights/plan.hpp"

namespace zcopy::weights {

struct PlacedPiece {
  Buffer view;
  cl_mem shared = nullptr;
  size_t offset = 0;
};

struct Ranges {
  explicit Ranges(size_t piece_count) : pieces(piece_count) {}

  // Takes a buffer whose first byte has the offset `start`, as the run counts offsets.
  void add(Buffer range, uint64_t start, Run run);

  std::vector<Buffer> buffers;  // They come first, so that they go after their views.
  std::vector<PlacedPiece> pieces;
};

// Why the device uses no part of that file in place. Empty if it can.
std::string why_file_is_not_shared(const Request& request, FileReader& file);

// Adds the run as the file's own pages, or returns false.
bool share_run(const Request& request, FileReader& file, Run run, Ranges& ranges);
// Whether that would succeed with another kernel_alignment.
bool would_share_run(const Request& request, FileReader& file, Run run, size_t kernel_alignment);

// Whether the device has memory of its own, to which zcopy streams long copies.
bool has_own_memory(const Request& request);
Buffer copy_of_range(const Request& request, FileReader& file, uint64_t offset, uint64_t bytes);
// Device memory for copies, which kernels only read.
Buffer allocate_range(const Request& request, uint64_t bytes);

}  // namespace zcopy::weights
