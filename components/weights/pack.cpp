#include "weights/pack.hpp"

#include "weights/piece_reader.hpp"

namespace zcopy::weights {
namespace {

class Packer {
 public:
  Packer(const Request& request, Model& model, std::span<const Piece> pieces, Progress& progress)
      : request_(request),
        model_(model),
        pieces_(pieces),
        progress_(progress),
        reader_(request, model, pieces) {}

  void add(Run run, Ranges& ranges) {
    range_ = allocate_range(request_, span_bytes(run));
    start_ = run.front().offset;
    const bool is_prepared = pieces_[run.front().piece].is_prepared;
    if (is_prepared && request_.options.prepare_on_device != nullptr) {
      prepare_on_device(run);
    } else if (!is_prepared && has_own_memory(request_)) {
      copy_window_by_window(run);
    } else {
      copy_from_host(run);
    }
    // Other queues may use the weights at once.
    check_opencl(clFinish(request_.workspace.queue()), "clFinish");
    ranges.add(std::move(range_), start_, run);
  }

 private:
  void copy_to(uint64_t offset, zcopy_location from, uint64_t bytes) {
    copy(request_.workspace, at(range_, static_cast<size_t>(offset - start_)), from,
         static_cast<size_t>(bytes));
    progress_.reach(offset + bytes);
  }

  void copy_from_host(Run run) {
    reader_.read_in_chunks(run, run.back().end(),
                           [&](uint64_t offset, std::span<const char> bytes) {
                             copy_to(offset, at(bytes.data()), bytes.size());
                           });
  }

  // A long window of the file streams much faster than its tensors one by one. The device then
  // moves them to their aligned places.
  void copy_window_by_window(Run run) {
    constexpr uint64_t kWindowBytes = 64 << 20;
    std::vector<Extent> stored;
    for (const Extent& extent : run) stored.push_back(stored_extent(model_, pieces_, extent.piece));
    for (const Run window :
         runs_of(stored, 1, std::min(kWindowBytes, request_.most_buffer_bytes))) {
      const Run targets = run.subspan(window.data() - stored.data(), window.size());
      if (span_bytes(window) < kLongRunBytes) {
        copy_from_host(targets);
        continue;
      }
      const uint64_t first = window.front().offset;
      const Buffer streamed =
          copy_of_range(request_, model_.file(window.front().file), first, span_bytes(window));
      for (size_t i = 0; i < window.size(); ++i) {
        copy_to(targets[i].offset, at(streamed, static_cast<size_t>(window[i].offset - first)),
                window[i].bytes);
      }
    }
  }

  void prepare_on_device(Run run) {
    DevicePreparer& preparer = reader_.device_preparer();
    DevicePreparer::Input input = preparer.input_for(pieces_[run.front().piece]);
    for (size_t i = 0; i < run.size(); ++i) {
      preparer.prepare(pieces_[run[i].piece], std::exchange(input, std::nullopt));
      if (i + 1 < run.size()) input = preparer.input_for(pieces_[run[i + 1].piece]);
      copy_to(run[i].offset, at(preparer.result()), run[i].bytes);
    }
  }

  const Request& request_;
  Model& model_;
  std::span<const Piece> pieces_;
  Progress& progress_;
  PieceReader reader_;
  // The buffer that is being filled, and the offset that the extents have for its first byte.
  Buffer range_;
  uint64_t start_ = 0;
};

}  // namespace

uint64_t pack(const Request& request, Model& model, std::span<const Piece> pieces,
              std::span<const size_t> chosen, Ranges& ranges) {
  if (chosen.empty()) return 0;
  const std::vector<Extent> extents = packed(pieces, chosen, request.view_alignment);
  const char* stage = pieces[chosen.front()].is_prepared ? "preparing" : "copying";
  Progress progress(request, stage, extents.back().end());
  Packer packer(request, model, pieces, progress);
  for (const Run run : runs_to_copy(request, extents)) packer.add(run, ranges);
  return bytes_in(extents);
}

}  // namespace zcopy::weights
