// A piece goes by the first of these ways that is open to it:
//  1. in place in the model's own file;
//  2. through the cache, whose file is then shared or copied in its turn;
//  3. as a copy of a long run of the model's file;
//  4. packed with others into device memory.
#include "weights/load.hpp"

#include <algorithm>

#include "weights/pack.hpp"

namespace zcopy::weights {
namespace {

// Linux allows a process 65,530 mappings.
constexpr size_t kMostShortRuns = 10'000;

bool is_long(Run run) { return span_bytes(run) >= kLongRunBytes; }

class Load {
 public:
  Load(const Request& request, Model& model)
      : request_(request),
        model_(model),
        pieces_(plan_pieces(request, model)),
        ranges_(pieces_.size()) {
    for (size_t index = 0; index < pieces_.size(); ++index) {
      if (pieces_[index].is_prepared) {
        prepared_.push_back(index);
      } else {
        stored_.push_back(stored_extent(model, pieces_, index));
      }
    }
  }

  Loaded run() && {
    if (!pieces_.empty()) {
      why_unshared_ =
          why_file_is_not_shared(request_, model_.file(model_.tensors()[pieces_[0].tensor].file));
    }
    if (request_.options.require_in_place != 0 && !shares_files()) refuse_copy();
    share_stored_runs();
    try {
      if (request_.wants_cache()) use_cache();
      copy_the_rest();
    } catch (const Error& error) {
      // The workspace may have the option, and then only a buffer's refusal shows it.
      if (error.status() == ZCOPY_ERROR_NOT_IN_PLACE) refuse_copy();
      throw;
    }
    Placement placement{ZCOPY_IN_PLACE, why_in_place()};
    if (copied_bytes_ > 0) {
      placement = {ZCOPY_STAGED,
                   concat(copied_bytes_, " bytes were copied to the device, once: ", why_copied())};
    }
    return {std::move(pieces_), std::move(ranges_), std::move(placement), std::move(cache_)};
  }

 private:
  bool shares_files() const { return why_unshared_.empty(); }

  // This leaves room to widen a range to a page at each end.
  std::vector<Run> longest_runs(std::span<const Extent> extents) const {
    return runs_of(extents, request_.view_alignment, request_.most_buffer_bytes - 2 * kPage);
  }

  void share_stored_runs() {
    // Beside prepared tensors, short runs cost least in the same buffer as those.
    size_t short_runs_left = prepared_.empty() ? kMostShortRuns : 0;
    for (const Run run : longest_runs(stored_)) {
      const bool is_tried = is_long(run) || short_runs_left > 0;
      if (is_tried && !is_long(run)) --short_runs_left;
      const bool is_shared = is_tried && shares_files() &&
                             share_run(request_, model_.file(run.front().file), run, ranges_);
      if (!is_shared) unshared_.push_back(run);
    }
  }

  void use_cache() {
    // If the device copies files anyway, it copies a long run as fast from the model's own.
    const auto gains = [&](Run run) { return shares_files() || !is_long(run); };
    std::vector<size_t> chosen = prepared_;
    for (const Run run : unshared_) {
      if (gains(run)) std::ranges::transform(run, std::back_inserter(chosen), &Extent::piece);
    }
    if (chosen.empty()) {
      cache_.reason = "no tensor would gain by it";
      return;
    }
    std::ranges::sort(chosen);
    const std::optional<CachedPieces> cached =
        open_cache(request_, model_, pieces_, chosen, cache_);
    if (!cached) return;
    try {
      place_cached(*cached);
    } catch (const Error& error) {
      if (error.status() != ZCOPY_ERROR_FILE) throw;
      cache_ = {ZCOPY_CACHE_FAILED, error.what()};
      return;
    }
    prepared_.clear();
    std::erase_if(unshared_, gains);
  }

  void place_cached(const CachedPieces& cached) {
    FileReader file({cached.file.descriptor(), nullptr, 0}, "the cache's file");
    const std::string why_unshared = why_file_is_not_shared(request_, file);
    std::vector<Run> copies;
    for (const Run run : longest_runs(cached.extents)) {
      if (!why_unshared.empty() || !share_run(request_, file, run, ranges_)) copies.push_back(run);
    }
    if (!copies.empty())
      why_cache_is_copied_ =
          why_unshared.empty() ? "the driver refused the cache's pages" : why_unshared;
    copy_runs(copies, [&](Run /*run*/) -> FileReader& { return file; });
  }

  void copy_runs(const std::vector<Run>& runs, const std::function<FileReader&(Run)>& file_of) {
    uint64_t bytes = 0;
    for (const Run run : runs) bytes += bytes_in(run);
    Progress progress(request_, "copying", bytes);
    for (const Run run : runs) {
      for (const Run step : runs_to_copy(request_, run)) {
        const uint64_t start = step.front().offset;
        ranges_.add(copy_of_range(request_, file_of(step), start, span_bytes(step)), start, step);
        progress.add(bytes_in(step));
      }
    }
    copied_bytes_ += bytes;
  }

  void copy_the_rest() {
    std::vector<Run> long_runs;
    std::vector<size_t> in_short_runs;
    for (const Run run : unshared_) {
      if (is_long(run)) {
        long_runs.push_back(run);
      } else {
        std::ranges::transform(run, std::back_inserter(in_short_runs), &Extent::piece);
      }
    }
    copy_runs(long_runs, [&](Run run) -> FileReader& { return model_.file(run.front().file); });
    copied_bytes_ += pack(request_, model_, pieces_, in_short_runs, ranges_);
    copied_bytes_ += pack(request_, model_, pieces_, prepared_, ranges_);
  }

  [[noreturn]] void refuse_copy() {
    fail(ZCOPY_ERROR_NOT_IN_PLACE, "require_in_place is set, but ", why_copied());
  }

  const char* why_in_place() const {
    if (cache_.outcome == ZCOPY_CACHE_UNUSED) return "kernels read the file's own pages";
    return "kernels read the pages of the cache's file, and of the model's where those are aligned";
  }

  std::string why_copied() {
    if (!why_cache_is_copied_.empty())
      return "files are not used in place here (" + why_cache_is_copied_ + ")";
    if (!shares_files()) {
      std::string reason = "files are not used in place here (" + why_unshared_ + ")";
      if (!prepared_.empty()) reason += "; to save preparing at each load, " + cure_by_cache();
      return reason;
    }
    if (!prepared_.empty()) return "tensors are prepared at each load; " + cure_by_cache();

    const Run worst =
        std::ranges::min(unshared_, {}, [](Run run) { return evenness(run.front().offset); });
    const Entry& tensor = model_.tensors()[pieces_[worst.front().piece].tensor];
    std::string reason = concat("the tensor ", in_quotes(tensor.name), ", at offset ",
                                tensor.offset, ", is not aligned as kernels or the driver need; ");
    if (const size_t alignment = alignment_that_serves(worst); alignment != 0) {
      reason += concat("set kernel_alignment to ", alignment,
                       " if no kernel has a pointer to a type wider than float", alignment / 4,
                       ", and otherwise ");
    }
    reason += cure_by_cache();
    if (model_.gains_by_aligning())
      reason += ", or write an aligned copy of the file with `zcopy align FILE NEW-FILE`";
    return reason;
  }

  std::string cure_by_cache() const {
    if (cache_.outcome != ZCOPY_CACHE_FAILED) return "ask for the cache in the options";
    return "mend the cache (" + cache_.reason + ")";
  }

  // A kernel_alignment with which the driver shares the least aligned run, or zero.
  size_t alignment_that_serves(Run worst) {
    // A stated alignment is one that the kernels need.
    if (request_.options.kernel_alignment != 0 || unshared_.size() > kMostShortRuns) return 0;
    FileReader& file = model_.file(worst.front().file);
    const auto alignment = static_cast<size_t>(
        evenness(reinterpret_cast<uintptr_t>(file.mapping()) + worst.front().offset));
    // With less, even float4 crashes a CPU. With more, the alignment was not the cause.
    if (alignment < 16 || alignment > 64) return 0;
    return would_share_run(request_, file, worst, alignment) ? alignment : 0;
  }

  const Request& request_;
  Model& model_;
  std::vector<Piece> pieces_;
  Ranges ranges_;
  std::vector<Extent> stored_;  // The pieces that are not prepared, in the model's files.

  // What is still to be placed. Once copying has begun, these stay to explain it.
  std::vector<size_t> prepared_;
  std::vector<Run> unshared_;

  std::string why_unshared_;  // Of the model's files. Empty if the device can share them.
  std::string why_cache_is_copied_;
  CacheReport cache_;
  uint64_t copied_bytes_ = 0;
};

}  // namespace

Loaded load(const Request& request, Model& model) { return Load(request, model).run(); }

}  // namespace zcopy::weights
