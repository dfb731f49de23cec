// Gives the bytes of pieces, from the model's files or from the caller's function. It holds one
// tensor at a time, as stored and as prepared.
#pragma once

#include <array>

#include "weights/device_preparer.hpp"

namespace zcopy::weights {

class PieceReader {
 public:
  using TakeChunk = std::function<void(uint64_t offset, std::span<const char> bytes)>;

  // All three must outlive it.
  PieceReader(const Request& request, Model& model, std::span<const Piece> pieces);

  // Gives the bytes from the first extent's start to `end`, in order, with zeros around the
  // extents.
  void read_in_chunks(std::span<const Extent> extents, uint64_t end, const TakeChunk& take);
  // For a caller that leaves the results on the device.
  DevicePreparer& device_preparer();

 private:
  struct alignas(128) AlignedBytes {
    std::array<char, 128> bytes;
  };

  void fill_chunk(std::span<const Extent> extents, uint64_t start, std::span<char> chunk);
  void read(const Piece& piece, uint64_t skipped, std::span<char> to);
  // Null for a tensor that stays as it is stored, or whose result is in device memory. The result
  // lasts until the next tensor is prepared.
  const char* prepare(const Piece& piece);
  void prepare_on_device(const Piece& piece);
  void prepare_on_host(const Piece& piece);
  void allocate_host_blocks();
  char* allocate_on_host(uint64_t bytes);

  const Request& request_;
  Model& model_;
  std::span<const Piece> pieces_;

  // The memory to prepare in, which is allocated at its first use.
  std::deque<std::vector<AlignedBytes>> own_blocks_;
  char* host_from_ = nullptr;
  char* host_to_ = nullptr;
  std::optional<DevicePreparer> device_preparer_;

  std::optional<size_t> prepared_tensor_;
  std::optional<HostView<const char>> device_result_;
};

}  // namespace zcopy::weights
