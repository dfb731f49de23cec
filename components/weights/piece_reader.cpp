#include "weights/piece_reader.hpp"

#include <algorithm>

namespace zcopy::weights {
namespace {

// It stays in the processor's cache while it is filled, summed and written.
constexpr uint64_t kChunkBytes = 1 << 20;

}  // namespace

PieceReader::PieceReader(const Request& request, Model& model, std::span<const Piece> pieces)
    : request_(request), model_(model), pieces_(pieces) {}

void PieceReader::read_in_chunks(std::span<const Extent> extents, uint64_t end,
                                 const TakeChunk& take) {
  std::vector<char> chunk(static_cast<size_t>(std::min(kChunkBytes, end - extents.front().offset)));
  for (uint64_t start = extents.front().offset; start < end; start += kChunkBytes) {
    const auto bytes = static_cast<size_t>(std::min(kChunkBytes, end - start));
    const Extent* first = extents.empty() ? nullptr : &extents.front();
    const bool is_inside_one =
        first != nullptr && first->offset <= start && start + bytes <= first->end();
    const char* prepared = is_inside_one ? prepare(pieces_[first->piece]) : nullptr;
    if (prepared != nullptr) {
      take(start, {prepared + pieces_[first->piece].first_byte + (start - first->offset), bytes});
    } else {
      fill_chunk(extents, start, {chunk.data(), bytes});
      take(start, {chunk.data(), bytes});
    }
    while (!extents.empty() && extents.front().end() <= start + bytes) extents = extents.subspan(1);
  }
}

void PieceReader::fill_chunk(std::span<const Extent> extents, uint64_t start,
                             std::span<char> chunk) {
  const uint64_t end = start + chunk.size();
  size_t filled = 0;
  for (const Extent& extent : extents) {
    if (extent.offset >= end) break;
    const uint64_t first = std::max(extent.offset, start);
    const auto at = static_cast<size_t>(first - start);
    const auto bytes = static_cast<size_t>(std::min(extent.end(), end) - first);
    std::memset(chunk.data() + filled, 0, at - filled);
    read(pieces_[extent.piece], first - extent.offset, chunk.subspan(at, bytes));
    filled = at + bytes;
  }
  std::memset(chunk.data() + filled, 0, chunk.size() - filled);
}

void PieceReader::read(const Piece& piece, uint64_t skipped, std::span<char> to) {
  const uint64_t first = piece.first_byte + skipped;
  if (const char* prepared = prepare(piece)) {
    std::memcpy(to.data(), prepared + first, to.size());
  } else if (piece.is_prepared) {
    copy(request_.workspace, at(to.data()),
         at(device_preparer().result(), static_cast<size_t>(first)), to.size());
  } else {
    model_.read(model_.tensors()[piece.tensor], first, to);
  }
}

DevicePreparer& PieceReader::device_preparer() {
  if (!device_preparer_) device_preparer_.emplace(request_, model_, pieces_);
  return *device_preparer_;
}

const char* PieceReader::prepare(const Piece& piece) {
  if (!piece.is_prepared) return nullptr;
  const bool is_new = prepared_tensor_ != piece.tensor;
  prepared_tensor_ = piece.tensor;
  if (request_.options.prepare_on_host != nullptr) {
    if (is_new) prepare_on_host(piece);
    return host_to_;
  }
  if (is_new) prepare_on_device(piece);
  return device_result_ ? device_result_->data() : nullptr;
}

void PieceReader::prepare_on_device(const Piece& piece) {
  if (device_result_) device_result_->unmap();
  DevicePreparer& preparer = device_preparer();
  preparer.prepare(piece, preparer.input_for(piece));
  // To map device memory, a driver would pin as much of the host's.
  if (preparer.result().placement() == ZCOPY_IN_PLACE)
    device_result_ = preparer.result().read<char>(0, static_cast<size_t>(piece.tensor_bytes));
}

char* PieceReader::allocate_on_host(uint64_t bytes) {
  const zcopy_weights_options& options = request_.options;
  const auto size = static_cast<size_t>(bytes);
  if (options.allocate_on_host == nullptr)
    return own_blocks_.emplace_back(size / sizeof(AlignedBytes) + 1).front().bytes.data();
  void* block = options.allocate_on_host(size, options.user_data);
  if (block == nullptr) throw std::bad_alloc();
  return static_cast<char*>(block);
}

void PieceReader::allocate_host_blocks() {
  uint64_t most_stored_bytes = 0;
  uint64_t most_prepared_bytes = 0;
  for (const Piece& piece : pieces_) {
    if (!piece.is_prepared) continue;
    most_stored_bytes = std::max(most_stored_bytes, model_.tensors()[piece.tensor].bytes);
    most_prepared_bytes = std::max(most_prepared_bytes, piece.tensor_bytes);
  }
  host_from_ = allocate_on_host(most_stored_bytes);
  host_to_ = allocate_on_host(most_prepared_bytes);
}

void PieceReader::prepare_on_host(const Piece& piece) {
  if (host_to_ == nullptr) allocate_host_blocks();
  const Entry& tensor = model_.tensors()[piece.tensor];
  const auto bytes = static_cast<size_t>(piece.tensor_bytes);
  model_.read(tensor, 0, {host_from_, static_cast<size_t>(tensor.bytes)});
  std::memset(host_to_, 0, bytes);
  const zcopy_stored_tensor stored = described(tensor);
  const zcopy_weights_options& options = request_.options;
  check_callback(options.prepare_on_host(&stored, host_from_, host_to_, bytes, options.user_data),
                 "preparing the tensor " + in_quotes(tensor.name));
}

}  // namespace zcopy::weights
