#include "weights/piece_reader.hpp"

#include <algorithm>

namespace zcopy::weights {
namespace {

// It stays in the processor's cache while it is filled, summed and written.
constexpr uint64_t kChunkBytes = 1 << 20;

// Drivers fill faster with a wide pattern, and this is the widest.
constexpr std::array<char, 128> kZeros{};

size_t padded_for_fill(uint64_t bytes) { return static_cast<size_t>(round_up(bytes, kZeros.size())); }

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
  std::vector<char> chunk(kChunkBytes);
  for (uint64_t start = extents.front().offset; start < end; start += kChunkBytes) {
    const auto bytes = static_cast<size_t>(std::min(kChunkBytes, end - start));
    const Extent* first = extents.empty() ? nullptr : &extents.front();
    const bool is_inside_one = first != nullptr && first->offset <= start && start + bytes <= first->end();
    if (is_inside_one && pieces_[first->piece].is_prepared) {
      const Piece& piece = pieces_[first->piece];
      take(start, {prepare(piece) + piece.first_byte + (start - first->offset), bytes});
    } else {
      fill_chunk(extents, start, {chunk.data(), bytes});
      take(start, {chunk.data(), bytes});
    }
    while (!extents.empty() && extents.front().end() <= start + bytes) extents = extents.subspan(1);
    progress.add(bytes);
  }
}

void PieceReader::fill_chunk(std::span<const Extent> extents, uint64_t start, std::span<char> chunk) {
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

void PieceReader::prepare_into(const Buffer& range, Run run, Progress& progress) {
  std::optional input = map_device_input(pieces_[run.front().piece]);
  for (size_t index = 0; index < run.size(); ++index) {
    const Extent& extent = run[index];
    prepare_on_device(pieces_[extent.piece], std::move(*input));
    // Mapped first, the next tensor is read while the device copies this one.
    if (index + 1 < run.size()) input = map_device_input(pieces_[run[index + 1].piece]);
    copy(request_.workspace, at(range, static_cast<size_t>(extent.offset - run.front().offset)),
         at(device_to_), static_cast<size_t>(extent.bytes));
    progress.add(extent.end() - (index > 0 ? run[index - 1].end() : extent.offset));
  }
  // Other queues may use the weights at once.
  check_opencl(clFinish(request_.workspace.queue()), "clFinish");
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
      if (device_result_) device_result_->unmap();
      prepare_on_device(piece, map_device_input(piece));
      device_result_ = device_to_.read<char>(0, static_cast<size_t>(piece.tensor_bytes));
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

HostView<char> PieceReader::map_device_input(const Piece& piece) {
  if (!device_to_) {
    device_from_ = Buffer::allocate(request_.workspace, most_stored_bytes_, ZCOPY_READ);
    device_to_ = Buffer::allocate(request_.workspace, padded_for_fill(most_prepared_bytes_));
  }
  return device_from_.overwrite<char>(0, static_cast<size_t>(model_.tensors()[piece.tensor].bytes));
}

void PieceReader::prepare_on_device(const Piece& piece, HostView<char> input) {
  cl_command_queue queue = request_.workspace.queue();
  // The barriers are for a queue that is out of order.
  const auto barrier = [&] {
    check_opencl(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr),
                 "clEnqueueBarrierWithWaitList");
  };
  check_opencl(clEnqueueFillBuffer(queue, device_to_.mem(), kZeros.data(), kZeros.size(), 0,
                                   padded_for_fill(piece.tensor_bytes), 0, nullptr, nullptr),
               "clEnqueueFillBuffer");
  check_opencl(clFlush(queue), "clFlush");
  const Entry& tensor = model_.tensors()[piece.tensor];
  read_stored(tensor, 0, input);
  input.unmap();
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
}

}  // namespace zcopy::weights
