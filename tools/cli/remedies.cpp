#include "cli/remedies.hpp"

#include <bit>
#include <chrono>

#include "common/opencl.hpp"
#include "common/text.hpp"
#include "watch/records.hpp"

namespace zcopy::cli {
namespace {

using tools::Json;
using watch::word;

// A smaller transfer's time is the call's own, on any route.
constexpr double kLeastWorthChanging = 16 << 10;
constexpr size_t kLargestTrial = 32 << 20;
constexpr size_t kAnyPage = 64 << 10;

double number_in(const Json& row, const char* key) { return row.at(key).get<double>(); }

// The best of several tries, as other programs may be busy.
template <class Step>
double best_seconds(const Step& step) {
  std::array<double, 9> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    step();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return std::ranges::min(times);
}

// Whether the driver uses ordinary memory in place, at this distance from the start of a page.
bool wraps_in_place(const Workspace& workspace, size_t bytes, size_t page_offset) {
  std::vector<char> memory(bytes + 2 * kAnyPage);
  void* start = memory.data();
  size_t room = memory.size();
  std::align(kAnyPage, bytes, start, room);
  BufferOptions options(ZCOPY_ROUTE_USE_HOST_PTR);
  options.kernel_alignment = 1;
  zcopy_placement placement{};
  return zcopy_query_placement(workspace.get(), static_cast<char*>(start) + page_offset, bytes,
                               ZCOPY_READ_WRITE, &options, &placement, nullptr) == ZCOPY_OK &&
         placement == ZCOPY_IN_PLACE;
}

// What is left of a transfer after the change: a map and an unmap, or a copy from pinned memory.
double seconds_left(const Workspace& workspace, bool in_place, size_t bytes) {
  const cl::Context context = tools::context_of(workspace);
  const cl::CommandQueue queue = tools::queue_of(workspace);
  const cl::Buffer host(context, CL_MEM_ALLOC_HOST_PTR, bytes);
  const auto map = [&] { return queue.enqueueMapBuffer(host, CL_TRUE, CL_MAP_WRITE, 0, bytes); };
  if (in_place) return best_seconds([&] { queue.enqueueUnmapMemObject(host, map()); });
  const cl::Buffer device(context, CL_MEM_READ_WRITE, bytes);
  void* pinned = std::memset(map(), 0, bytes);
  const double both_ways = best_seconds([&] {
    queue.enqueueWriteBuffer(device, CL_TRUE, 0, bytes, pinned);
    queue.enqueueReadBuffer(device, CL_TRUE, 0, bytes, pinned);
  });
  queue.enqueueUnmapMemObject(host, pinned);
  queue.finish();
  return both_ways / 2;
}

std::optional<Remedy> needless_transfer(const Json& row) {
  const bool is_upload = word(row.at("site"), "transfer") == "upload";
  const double sampled = number_in(row, "sampled_bytes");
  if (sampled == 0) return std::nullopt;
  const double share = number_in(row, "wasted_bytes") / sampled *
                       (is_upload ? number_in(row, "repeated_bytes") / number_in(row, "bytes") : 1);
  if (share < 0.5) return std::nullopt;
  const double saved = share * number_in(row, "nanoseconds") / 1e9;
  const long percent = std::lround(100 * share);
  if (is_upload) {
    return Remedy{"unchanged-upload",
                  tools::text("about ", percent, "% of these bytes had been uploaded already"),
                  "Keep the object, and upload only when the bytes have changed.", saved};
  }
  return Remedy{"unread-download",
                tools::text("the host never read about ", percent, "% of these bytes"),
                "Download only the results that the host will read.", saved};
}

}  // namespace

std::optional<Remedy> Remedies::faster_route(const Json& row) {
  const Json& site = row.at("site");
  const std::string transfer = word(site, "transfer");
  const bool is_wrap = transfer == "wrap";
  const double count = number_in(row, "count");
  const double mean_bytes = number_in(row, "bytes") / count;
  if (!is_wrap && mean_bytes < kLeastWorthChanging) return std::nullopt;
  const std::string device = word(site, "device");
  if (!workspaces_.contains(device)) {
    WorkspaceOptions options;
    options.device = device.c_str();
    workspaces_.emplace(device, Workspace(options));
  }
  const Workspace& workspace = workspaces_.at(device);
  // Few sizes are tried, as a program may have thousands of call sites.
  const size_t bytes = std::min(std::bit_ceil(static_cast<size_t>(mean_bytes)), kLargestTrial);
  // A GPU keeps its images in a layout of its own.
  const bool is_cpu =
      cl::Device(workspace.device(), true).getInfo<CL_DEVICE_TYPE>() == CL_DEVICE_TYPE_CPU;
  const bool may_share = is_cpu || site.at("image") == false;
  const bool in_place = may_share && wraps_in_place(workspace, std::max(bytes, kAnyPage), 0);

  if (transfer == "map" && in_place) return std::nullopt;
  const size_t size = std::min(static_cast<size_t>(mean_bytes), kLargestTrial);
  if (is_wrap && may_share && wraps_in_place(workspace, size, site.at("page_offset")))
    return std::nullopt;

  const auto [tried, is_new] = seconds_by_size_.try_emplace({device, in_place, bytes});
  if (is_new) tried->second = seconds_left(workspace, in_place, bytes);
  const double scale = in_place || bytes < kAnyPage ? 1 : mean_bytes / static_cast<double>(bytes);
  const double saved = number_in(row, "nanoseconds") / 1e9 - count * tried->second * scale;
  constexpr const char* kPin =
      "Keep the host's data in a mapped CL_MEM_ALLOC_HOST_PTR buffer and copy from there, or let "
      "zcopy_buffer_wrap pin it.";
  if (is_wrap && in_place) {
    return Remedy{"silent-copy",
                  tools::text("the driver copies memory of this size that starts ",
                              site.at("page_offset"), " bytes into a page"),
                  "Allocate whole pages, with zcopy_host_allocate or aligned_alloc.", saved};
  }
  if (is_wrap) return Remedy{"silent-copy", "the driver copies all wrapped memory", kPin, saved};
  if (!in_place) return Remedy{"pinned", "this device copies pinned memory faster", kPin, saved};
  return Remedy{"zero-copy", "this device can use host memory in place",
                "Wrap the memory once, with zcopy_buffer_wrap or CL_MEM_USE_HOST_PTR on whole "
                "pages, and map it instead of copying.",
                saved};
}

std::optional<Remedy> Remedies::best_for(const Json& row) {
  if (row.at("count") == 0 || row.at("bytes") == 0) return std::nullopt;
  if (auto remedy = needless_transfer(row)) return remedy;
  std::optional<Remedy> remedy = faster_route(row);
  if (!remedy || remedy->saved_seconds >= number_in(row, "nanoseconds") / 1e10) return remedy;
  // A silent copy is worth knowing of, even if nothing here is faster.
  if (word(row.at("site"), "transfer") != "wrap") return std::nullopt;
  remedy->saved_seconds = std::max(remedy->saved_seconds, 0.0);
  return remedy;
}

}  // namespace zcopy::cli
