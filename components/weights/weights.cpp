// Makes buffers of a file's tensors, with as few mappings as the device allows.
#include <algorithm>
#include <optional>
#include <span>
#include <zcopy/weights.hpp>

#include "weights/file_reader.hpp"

namespace zcopy {
namespace weights {
namespace {

template <class T>
T device_number(const Workspace& workspace, cl_device_info name) {
  T value{};
  const cl_int code = clGetDeviceInfo(workspace.device(), name, sizeof value, &value, nullptr);
  if (code != CL_SUCCESS) throw Error(ZCOPY_ERROR_OPENCL, "clGetDeviceInfo failed", code);
  return value;
}

// Opens ranges of a file in place where it can, and keeps count of the rest.
class Opener {
 public:
  Opener(const Workspace& workspace, const FileReader& file, const Contents& contents,
         const zcopy_buffer_options& options)
      : workspace_(workspace),
        file_(file),
        contents_(contents),
        is_strict_(options.require_in_place != 0),
        view_alignment_(
            std::max(device_number<cl_uint>(workspace, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1U)),
        most_bytes_(std::min<uint64_t>(
            device_number<cl_ulong>(workspace, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX / 4)) {
    options_.kernel_alignment = options.kernel_alignment;
    options_.force_staging = options.force_staging;
    // A file's first page is aligned, so it shows whether the device shares files at all.
    const Buffer start = open_range(file, 0, std::min(file.size, kAlignment), options_);
    if (start.placement() != ZCOPY_IN_PLACE) why_none_ = start.placement_reason();
  }

  // How many of these can be sub-buffers of one range that starts at the first.
  size_t run_of(std::span<const Entry> tensors) const {
    const Entry& first = tensors.front();
    return std::ranges::find_if_not(tensors.subspan(1),
                                    [&](const Entry& next) {
                                      const uint64_t offset = next.offset - first.offset;
                                      return next.shard == first.shard &&
                                             offset % view_alignment_ == 0 &&
                                             offset + next.bytes <= most_bytes_;
                                    }) -
           tensors.begin();
  }

  Buffer open(std::span<const Entry> run) {
    const Entry& first = run.front();
    const FileReader& file = file_of(first);
    for (const Entry& tensor : run) require_inside(file, tensor);
    const uint64_t bytes = run.back().offset + run.back().bytes - first.offset;
    if (bytes > most_bytes_) {
      throw Error(ZCOPY_ERROR_TOO_LARGE,
                  "the tensor '" + first.name + "' has " + std::to_string(bytes) +
                      " bytes, and the device allows " + std::to_string(most_bytes_) +
                      " in one buffer; split it, or use a smaller type");
    }
    BufferOptions options = options_;
    if (why_none_.empty() || bytes == 0) {
      // Some drivers share only whole cache lines.
      const uint64_t padded =
          std::min({round_up(bytes, 128), file.size - first.offset, most_bytes_});
      options.require_in_place = 1;
      try {
        return open_range(file, first.offset, padded, options);
      } catch (const Error& error) {
        if (error.status() != ZCOPY_ERROR_NOT_IN_PLACE) throw;
      }
    }
    if (first_copied_ == nullptr) first_copied_ = &first;
    copied_ += bytes;
    options = options_;
    options.force_staging = 1;
    try {
      if (!is_strict_) return open_range(file, first.offset, bytes, options);
    } catch (const Error& error) {
      if (error.status() != ZCOPY_ERROR_NOT_IN_PLACE) throw;
    }
    throw Error(ZCOPY_ERROR_NOT_IN_PLACE, "require_in_place is set, but " + why_copied());
  }

  Placement placement() const {
    if (first_copied_ == nullptr) return {ZCOPY_IN_PLACE, "kernels read the file's own pages"};
    return {ZCOPY_STAGED,
            std::to_string(copied_) + " bytes were copied to the device, once: " + why_copied()};
  }

 private:
  // The tensors come shard by shard, so each shard is opened once, and only one is open at a time.
  const FileReader& file_of(const Entry& tensor) {
    if (tensor.shard.empty()) return file_;
    if (!shard_ || shard_->path != tensor.shard) shard_.emplace(tensor.shard);
    return *shard_;
  }

  Buffer open_range(const FileReader& file, uint64_t offset, uint64_t bytes,
                    const BufferOptions& options) const {
    return Buffer::open_descriptor(workspace_, file.descriptor(), offset,
                                   static_cast<size_t>(bytes), options);
  }

  std::string why_copied() const {
    if (!why_none_.empty()) return "files are not used in place here (" + why_none_ + ")";
    const std::string cause = "the tensor '" + first_copied_->name + "', of " +
                              std::to_string(first_copied_->bytes) + " bytes at offset " +
                              std::to_string(first_copied_->offset) +
                              ", is not aligned as kernels or the driver need; ";
    if (!contents_.is_aligned)
      return cause + "write an aligned copy of the file with `zcopy align FILE NEW-FILE`";
    return cause + "this format has no gaps, so to avoid that make each tensor a multiple of " +
           std::to_string(view_alignment_) + " bytes";
  }

  const Workspace& workspace_;
  const FileReader& file_;
  std::optional<FileReader> shard_;
  const Contents& contents_;
  BufferOptions options_;
  bool is_strict_;
  uint64_t view_alignment_;
  uint64_t most_bytes_;
  std::string why_none_;
  const Entry* first_copied_ = nullptr;
  uint64_t copied_ = 0;
};

const std::string& name_of(const Weight* weight) { return weight->name; }

}  // namespace
}  // namespace weights

Weights::Weights(const Workspace& workspace, const std::string& path,
                 const zcopy_buffer_options& options) {
  weights::FileReader file(path);
  const weights::Contents contents = weights::read_contents(file);
  weights::Opener opener(workspace, file, contents, options);
  auto state = std::make_shared<State>();
  for (std::span rest(contents.tensors); !rest.empty();) {
    const Buffer& range = state->ranges.emplace_back(opener.open(rest.first(opener.run_of(rest))));
    const uint64_t start = rest.front().offset;
    for (size_t left = opener.run_of(rest); left > 0; --left, rest = rest.subspan(1)) {
      const weights::Entry& entry = rest.front();
      Buffer view =
          range.view(static_cast<size_t>(entry.offset - start), static_cast<size_t>(entry.bytes));
      // Another device of the context may need more alignment. The next range then starts here.
      if (view.mem() == nullptr && entry.bytes > 0 && entry.offset > start) break;
      state->tensors.push_back({entry.name, entry.type, entry.shape, std::move(view)});
    }
  }
  for (const Weight& tensor : state->tensors) state->by_name.push_back(&tensor);
  std::ranges::sort(state->by_name, {}, weights::name_of);
  state->placement = opener.placement();
  state_ = std::move(state);
}

const Weight* Weights::find(const std::string& name) const {
  const auto found = std::ranges::lower_bound(state_->by_name, name, {}, weights::name_of);
  return found != state_->by_name.end() && (*found)->name == name ? *found : nullptr;
}

const Weight& Weights::operator[](const std::string& name) const {
  if (const Weight* found = find(name)) return *found;
  throw Error(ZCOPY_ERROR_UNKNOWN_NAME,
              "the file has no tensor '" + name + "'; " +
                  (size() > 0 ? "its names are like '" + begin()->name + "'" : "it has none"));
}

}  // namespace zcopy
