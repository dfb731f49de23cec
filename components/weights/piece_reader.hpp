// Gives the bytes of pieces, from the model's files or from the caller's function. It holds one
// tensor at a time, as stored and as prepared.
#pragma once

#include "weights/plan.hpp"

namespace zcopy::weights {

class PieceReader {
 public:
  using TakeChunk = std::function<void(uint64_t offset, std::span<const char> bytes)>;

  // All three must outlive it.
  PieceReader(const Request& request, Model& model, std::span<const Piece> pieces);

  // Gives the bytes from the first extent's start to `end`, in order, with zeros around the
  // extents.
  void read_in_chunks(std::span<const Extent> extents, uint64_t end, Progress& progress,
                      const TakeChunk& take);
  // The same for tensors that are prepared on the device, whose results then stay there. The range
  // starts at the first extent.
  void prepare_into(const Buffer& range, Run run, Progress& progress);

 private:
  struct alignas(128) AlignedBytes {
    std::array<char, 128> bytes;
  };

  void fill_chunk(std::span<const Extent> extents, uint64_t start, std::span<char> chunk);
  void read(const Piece& piece, uint64_t skipped, std::span<char> to);
  void read_stored(const Entry& tensor, uint64_t first, std::span<char> to);
  // The result lasts until the next tensor is prepared.
  const char* prepare(const Piece& piece);
  void prepare_on_host(const Piece& piece);
  char* allocate_on_host(size_t bytes);
  HostView<char> map_device_input(const Piece& piece);
  void prepare_on_device(const Piece& piece, HostView<char> input);

  const Request& request_;
  Model& model_;
  std::span<const Piece> pieces_;
  size_t most_stored_bytes_ = 0;
  size_t most_prepared_bytes_ = 0;

  // The memory to prepare in, which is allocated at its first use.
  std::deque<std::vector<AlignedBytes>> own_blocks_;
  char* host_from_ = nullptr;
  char* host_to_ = nullptr;
  Buffer device_from_;
  Buffer device_to_;

  std::optional<size_t> prepared_tensor_;
  std::optional<HostView<const char>> device_result_;
};

}  // namespace zcopy::weights
