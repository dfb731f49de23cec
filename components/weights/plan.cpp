#include "weights/plan.hpp"

#include <numeric>

namespace zcopy::weights {
namespace {

// Zero if it stays as it is stored.
uint64_t prepared_bytes_of(const Request& request, const Entry& tensor) {
  const zcopy_weights_options& options = request.options;
  if (!request.prepares()) return 0;
  if (options.prepared_bytes == nullptr) return tensor.bytes;
  const zcopy_stored_tensor stored = described(tensor);
  uint64_t bytes = 0;
  const zcopy_status status = options.prepared_bytes(&stored, &bytes, options.user_data);
  if (status != ZCOPY_OK) check_callback(status, "sizing the tensor " + in_quotes(tensor.name));
  return bytes;
}

void require_preparable(const Request& request, const Entry& tensor, uint64_t prepared_bytes) {
  const uint64_t bytes = std::max(tensor.bytes, prepared_bytes);
  if (request.options.prepare_on_device != nullptr && bytes > request.most_buffer_bytes) {
    fail(ZCOPY_ERROR_TOO_LARGE, "preparing the tensor ", in_quotes(tensor.name), " takes ", bytes,
         " bytes in one buffer, and the device allows ", request.most_buffer_bytes,
         "; leave it as it is stored, or prepare on the host");
  }
  if (bytes > std::min<uint64_t>(SIZE_MAX / 4, uint64_t{1} << 40)) {
    fail(ZCOPY_ERROR_TOO_LARGE, "preparing the tensor ", in_quotes(tensor.name), " takes ", bytes,
         " bytes at once, which no memory has; check its prepared size");
  }
}

uint64_t piece_bytes_of(const Request& request, const Entry& tensor, uint64_t bytes) {
  if (bytes <= request.most_buffer_bytes) return bytes;
  if (request.options.allow_pieces == 0) {
    fail(ZCOPY_ERROR_TOO_LARGE, "the tensor ", in_quotes(tensor.name), " has ", bytes,
         " bytes, and the device allows ", request.most_buffer_bytes,
         " in one buffer; set allow_pieces to get it as several");
  }
  uint64_t rows = 1;
  for (size_t axis = 0; axis + 1 < tensor.shape.size(); ++axis) rows *= tensor.shape[axis];
  const uint64_t row = rows > 0 && bytes % rows == 0 ? bytes / rows : bytes;
  // This leaves room to start a buffer at the page before its piece.
  const uint64_t most = request.most_buffer_bytes - kPage;
  if (row > most) return most / kPage * kPage;
  // With whole pages too, each piece is as well aligned as the first.
  const uint64_t unit = std::lcm(row, kPage) <= most ? std::lcm(row, kPage) : row;
  return most / unit * unit;
}

}  // namespace

zcopy_stored_tensor described(const Entry& tensor) {
  return {tensor.name.c_str(), tensor.name.size(),  tensor.type.c_str(),
          tensor.shape.size(), tensor.shape.data(), tensor.bytes};
}

std::vector<Piece> plan_pieces(const Request& request, const Model& model) {
  std::vector<Piece> pieces;
  for (size_t index = 0; index < model.tensors().size(); ++index) {
    const Entry& tensor = model.tensors()[index];
    if (tensor.bytes == 0) continue;
    const uint64_t prepared_bytes = prepared_bytes_of(request, tensor);
    const bool is_prepared = prepared_bytes > 0;
    if (is_prepared) require_preparable(request, tensor, prepared_bytes);
    const uint64_t bytes = is_prepared ? prepared_bytes : tensor.bytes;
    const uint64_t step = piece_bytes_of(request, tensor, bytes);
    for (uint64_t first = 0; first < bytes; first += step)
      pieces.push_back({index, is_prepared, bytes, first, std::min(step, bytes - first)});
  }
  return pieces;
}

Extent stored_extent(const Model& model, std::span<const Piece> pieces, size_t index) {
  const Piece& piece = pieces[index];
  const Entry& tensor = model.tensors()[piece.tensor];
  return {index, tensor.file, tensor.offset + piece.first_byte, piece.bytes};
}

std::vector<Extent> packed(std::span<const Piece> all, std::span<const size_t> chosen,
                           uint64_t alignment) {
  std::vector<Extent> extents;
  uint64_t end = 0;
  for (const size_t piece : chosen) {
    extents.push_back({piece, 0, round_up(end, alignment), all[piece].bytes});
    end = extents.back().end();
  }
  return extents;
}

std::vector<Run> runs_of(std::span<const Extent> extents, uint64_t alignment, uint64_t most_bytes) {
  // A driver would copy or pin a larger gap for nothing.
  constexpr uint64_t kLargestGap = 64 << 10;
  const auto continues = [&](Run run, const Extent& next) {
    if (next.file != run.front().file) return false;
    if (next.offset < run.back().end()) return false;
    if (next.offset - run.back().end() > kLargestGap) return false;
    const uint64_t offset = next.offset - run.front().offset;
    return offset % alignment == 0 && offset + next.bytes <= most_bytes;
  };
  std::vector<Run> runs;
  for (const Extent& extent : extents) {
    if (!runs.empty() && continues(runs.back(), extent)) {
      runs.back() = {runs.back().data(), runs.back().size() + 1};
    } else {
      runs.emplace_back(&extent, 1);
    }
  }
  return runs;
}

std::vector<Run> runs_to_copy(const Request& request, std::span<const Extent> extents) {
  return runs_of(extents, request.view_alignment,
                 std::min<uint64_t>(request.most_buffer_bytes, 1 << 30));
}

}  // namespace zcopy::weights
