#include "weights/ranges.hpp"

namespace zcopy::weights {
namespace {

BufferOptions options_for(const Request& request) {
  BufferOptions options;
  options.kernel_alignment = request.options.kernel_alignment;
  options.require_in_place = request.options.require_in_place;
  options.force_staging = request.options.force_staging;
  return options;
}

Buffer open_range(const Request& request, FileReader& file, uint64_t offset, uint64_t bytes,
                  const BufferOptions& options) {
  if (file.mapping() != nullptr) {
    return Buffer::wrap(request.workspace, const_cast<char*>(file.mapping() + offset),
                        static_cast<size_t>(bytes), ZCOPY_READ, options);
  }
  return Buffer::open_descriptor(request.workspace, file.file()->descriptor(), offset,
                                 static_cast<size_t>(bytes), options);
}

// Null if it would be copied.
Buffer open_in_place(const Request& request, FileReader& file, uint64_t offset, uint64_t bytes,
                     BufferOptions options) {
  options.require_in_place = 1;
  try {
    return open_range(request, file, offset, bytes, options);
  } catch (const Error& error) {
    if (error.status() != ZCOPY_ERROR_NOT_IN_PLACE) throw;
    return {};
  }
}

// Arm's imports do not.
bool allows_sub_buffers(const Request& request, const Buffer& range) {
  const auto offset = static_cast<size_t>(request.view_alignment);
  return range.size() <= offset || range.view(offset, 1).mem() != nullptr;
}

// Some drivers share only whole cache lines, from the start of a page. Ranges of the caller's one
// mapping are left as they are, since they should not overlap.
std::pair<uint64_t, uint64_t> widened(const Request& request, const FileReader& file, Run run) {
  const std::pair exact(run.front().offset, run.back().end());
  if (file.mapping() != nullptr) return exact;
  const uint64_t page = exact.first / kPage * kPage;
  const uint64_t start = (exact.first - page) % request.view_alignment == 0 ? page : exact.first;
  const uint64_t end = std::min(start + round_up(exact.second - start, 128), file.size);
  return end - start <= request.most_buffer_bytes ? std::pair(start, end) : exact;
}

}  // namespace

void Ranges::add(Buffer range, uint64_t start, Run run) {
  const Buffer& kept = buffers.emplace_back(std::move(range));
  for (const Extent& extent : run) {
    const auto offset = static_cast<size_t>(extent.offset - start);
    pieces[extent.piece] = {kept.view(offset, static_cast<size_t>(extent.bytes)), kept.mem(),
                            offset};
  }
}

std::string why_file_is_not_shared(const Request& request, FileReader& file) {
  // Insisting would put a discrete GPU's weights across its bus.
  BufferOptions options = options_for(request);
  options.require_in_place = 0;
  // A whole page is aligned, so it shows whether the device shares such pages at all.
  const uint64_t to_page = (kPage - reinterpret_cast<uintptr_t>(file.mapping()) % kPage) % kPage;
  const uint64_t start = to_page < file.size ? to_page : 0;
  const Buffer page = open_range(request, file, start, std::min(file.size - start, kPage), options);
  // The buffer's own reason has cures for arrays, and none of them helps a file.
  if (page.placement() == ZCOPY_MIRRORED) return "this driver keeps a device copy of their pages";
  if (page.placement() != ZCOPY_IN_PLACE) return page.placement_reason();
  if (!allows_sub_buffers(request, page))
    return concat("the route '", zcopy_route_name(page.route()),
                  "' has no sub-buffers for tensors");
  return "";
}

bool share_run(const Request& request, FileReader& file, Run run, Ranges& ranges) {
  const auto [start, end] = widened(request, file, run);
  Buffer range = open_in_place(request, file, start, end - start, options_for(request));
  if (!range || !allows_sub_buffers(request, range)) return false;
  ranges.add(std::move(range), start, run);
  return true;
}

bool would_share_run(const Request& request, FileReader& file, Run run, size_t kernel_alignment) {
  BufferOptions options = options_for(request);
  options.kernel_alignment = kernel_alignment;
  const auto [start, end] = widened(request, file, run);
  return static_cast<bool>(open_in_place(request, file, start, end - start, options));
}

bool has_own_memory(const Request& request) {
  return query_placement(request.workspace, ZCOPY_MEMORY_ALLOCATED, ZCOPY_READ_WRITE,
                         BufferOptions(ZCOPY_USE_REUSED))
             .placement != ZCOPY_IN_PLACE;
}

Buffer copy_of_range(const Request& request, FileReader& file, uint64_t offset, uint64_t bytes) {
  BufferOptions options = options_for(request);
  options.force_staging = 1;
  return open_range(request, file, offset, bytes, options);
}

Buffer allocate_range(const Request& request, uint64_t bytes) {
  BufferOptions options = options_for(request);
  // With this use, require_in_place refuses device memory.
  options.use = ZCOPY_USE_REUSED;
  options.route = ZCOPY_ROUTE_DEVICE;
  return Buffer::allocate(request.workspace, static_cast<size_t>(bytes), ZCOPY_READ, options);
}

}  // namespace zcopy::weights
