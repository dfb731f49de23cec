#include "weights/piece_reader.hpp"

#include <algorithm>

namespace zcopy::weights {
namespace {

// It stays in the processor's cache while it is filled, summed and written.
constexpr uint64_t kChunkBytes = 1 << 20;

std::string preparing(const Entry& tensor) {
  return "preparing the tensor " + in_quotes(tensor.name);
}

}  // namespace

PieceReader::PieceReader(const Request& request, Model& model, std::span<const Piece> pieces)
    : request_(request), model_(model), pieces_(pieces) {
  for (const Piece& piece : pieces) {
    if (!piece.is_prepared) continue;
    const auto stored_bytes = static_cast<size_t>(model.tensors()[piece.tensor].bytes);
    most_stored_bytes_ = std::max(most_stored_bytes_, stored_bytes);
    most_prepared_bytes_ = std::max(most_prepared_bytes_, static_cast<size_t>(piece.tensor_bytes));
  }
}

void PieceReader::read_in_chunks(std::span<const Extent> extents, uint64_t end, Progress& progress,
                                 const TakeChunk& take) {
  std::vector<char> chunk;
  for (uint64_t start = extents.front().offset; start < end; start += chunk.size()) {
    chunk.assign(static_cast<size_t>(std::min(kChunkBytes, end - start)), '\0');
    const uint64_t chunk_end = start + chunk.size();
    for (; !extents.empty() && extents.front().offset < chunk_end; extents = extents.subspan(1)) {
      const Extent& extent = extents.front();
      const uint64_t first = std::max(extent.offset, start);
      const auto bytes = static_cast<size_t>(std::min(extent.end(), chunk_end) - first);
      read(pieces_[extent.piece], first - extent.offset, {chunk.data() + (first - start), bytes});
      progress.add(bytes);
      if (extent.end() > chunk_end) break;
    }
    take(start, chunk);
  }
}

void PieceReader::read(const Piece& piece, uint64_t skipped, std::span<char> to) {
  const uint64_t first = piece.first_byte + skipped;
  if (!piece.is_prepared) return read_stored(model_.tensors()[piece.tensor], first, to);
  std::memcpy(to.data(), prepare(piece) + first, to.size());
}

void PieceReader::read_stored(const Entry& tensor, uint64_t first, std::span<char> to) {
  FileReader& file = model_.file(tensor.file);
  file.seek(tensor.offset + first);
  file.read(to);
}

const char* PieceReader::prepare(const Piece& piece) {
  const bool is_on_host = request_.options.prepare_on_host != nullptr;
  if (prepared_tensor_ != piece.tensor) {
    if (is_on_host) {
      prepare_on_host(piece);
    } else {
      const Buffer& result = prepare_on_device(piece);
      device_result_ = result.read<char>(0, static_cast<size_t>(piece.tensor_bytes));
    }
    prepared_tensor_ = piece.tensor;
  }
  return is_on_host ? host_to_ : device_result_->data();
}

char* PieceReader::allocate_on_host(size_t bytes) {
  const zcopy_weights_options& options = request_.options;
  if (options.allocate_on_host == nullptr)
    return own_blocks_.emplace_back(bytes / sizeof(AlignedBytes) + 1).front().bytes.data();
  void* block = options.allocate_on_host(bytes, options.user_data);
  if (block == nullptr) throw std::bad_alloc();
  return static_cast<char*>(block);
}

void PieceReader::prepare_on_host(const Piece& piece) {
  if (host_to_ == nullptr) {
    host_from_ = allocate_on_host(most_stored_bytes_);
    host_to_ = allocate_on_host(most_prepared_bytes_);
  }
  const Entry& tensor = model_.tensors()[piece.tensor];
  const auto bytes = static_cast<size_t>(piece.tensor_bytes);
  read_stored(tensor, 0, {host_from_, static_cast<size_t>(tensor.bytes)});
  std::memset(host_to_, 0, bytes);
  const zcopy_stored_tensor stored = described(tensor);
  const zcopy_weights_options& options = request_.options;
  check_callback(options.prepare_on_host(&stored, host_from_, host_to_, bytes, options.user_data),
                 preparing(tensor));
}

const Buffer& PieceReader::prepare_on_device(const Piece& piece) {
  // Drivers fill faster with a wide pattern.
  constexpr std::array<char, 16> kZeros{};
  const auto padded = [&](uint64_t bytes) {
    return static_cast<size_t>(round_up(bytes, kZeros.size()));
  };
  const Workspace& workspace = request_.workspace;
  if (!device_to_) {
    device_from_ = Buffer::allocate(workspace, most_stored_bytes_, ZCOPY_READ);
    device_to_ = Buffer::allocate(workspace, padded(most_prepared_bytes_));
  }
  if (device_result_) device_result_->unmap();

  const Entry& tensor = model_.tensors()[piece.tensor];
  HostView<char> from = device_from_.overwrite<char>(0, static_cast<size_t>(tensor.bytes));
  read_stored(tensor, 0, from);
  from.unmap();

  // The barriers are for a queue that is out of order.
  const auto barrier = [&] {
    check_opencl(clEnqueueBarrierWithWaitList(workspace.queue(), 0, nullptr, nullptr),
                 "clEnqueueBarrierWithWaitList");
  };
  check_opencl(
      clEnqueueFillBuffer(workspace.queue(), device_to_.mem(), kZeros.data(), kZeros.size(), 0,
                          padded(piece.tensor_bytes), 0, nullptr, nullptr),
      "clEnqueueFillBuffer");
  barrier();
  const zcopy_stored_tensor stored = described(tensor);
  const zcopy_weights_options& options = request_.options;
  cl_event given = nullptr;
  const zcopy_status status =
      options.prepare_on_device(&stored, device_from_.mem(), device_to_.mem(),
                                static_cast<size_t>(piece.tensor_bytes), &given, options.user_data);
  const Event done(given);
  check_callback(status, preparing(tensor));
  done.wait();
  barrier();
  return device_to_;
}

}  // namespace zcopy::weights
