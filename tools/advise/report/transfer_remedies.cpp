// Remedies for transfers: to do without them, to take a faster route, or to hide them.
#include <algorithm>
#include <cmath>

#include "advise/report/remedies.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

using tools::size_text;
using tools::text;
using Step = Trial::Step;

constexpr uint64_t kLeastWorthFreeing = 1 << 20;
constexpr double kLeastWorthSaving = 0.1;  // Of the transfers' time.

// A call site's transfers, as they will be after the remedies so far.
struct Transfers : Case {
  const TransferTally& tally = site.tally.transfers;
  std::string kind = site.description.at("transfer");
  double count = static_cast<double>(tally.count);
  double mean_bytes = ratio(tally.bytes, tally.count);
  double seconds = 0;

  bool is_discrete() const { return device.home == kInDevice; }
  bool is_mostly(uint64_t bytes) const { return 2 * bytes >= tally.bytes; }
  uint64_t twice_bytes() const { return site.tally.highs.twice_bytes; }
  // A loader may launch between its uploads too, but then it keeps what it has uploaded.
  bool is_loop() const { return tally.steps >= 2 && tally.bytes > 2 * twice_bytes(); }
  double all(Step step) const {
    const bool has_size = step != Step::kHandOver && step != Step::kDrain;
    return count * tried(step, has_size ? mean_bytes : 0);
  }
  // Where one array feeds many objects, each of those becomes an array, whose pages cost as much.
  double copying_seconds() const {
    if (kind != "upload" || !is_mostly(tally.reused_bytes)) return seconds;
    const double new_share = 1 - ratio(tally.repeated_bytes, tally.bytes);
    if (new_share < 0.5) return seconds;
    return std::min(seconds,
                    std::max(seconds - new_share * all(Step::kNewObject), all(Step::kUpload)));
  }
  // A GPU keeps its images in a layout of its own, which its kernels read faster.
  bool may_share(zcopy_memory_kind memory) const {
    return trial != nullptr && (device.home == kInHost || site.description.at("image") == false) &&
           trial->gains_from_sharing(memory);
  }
};

// The wasted share of all bytes, where the verdicts speak for some of them.
double wasted_share(const Transfers& given, const Verdicts& verdicts, uint64_t eligible_bytes) {
  // One sample of many may be of a step that only warms up.
  if (verdicts.count < 2 && 2 * verdicts.bytes < eligible_bytes) return 0;
  return ratio(verdicts.wasted_bytes, verdicts.bytes) * ratio(eligible_bytes, given.tally.bytes);
}

std::optional<Remedy> needless(const Transfers& given) {
  const TransferTally& tally = given.tally;
  const auto percent = [](double share) { return text(std::lround(100 * share), '%'); };
  // A map's bytes count on their way down and again on their way back.
  const bool is_map = given.kind == "map" || given.kind == "wrap";
  const double returned = wasted_share(given, tally.round_trips, tally.returned_bytes);
  if (returned >= (is_map ? 0.25 : 0.5)) {
    if (is_map) {
      return Remedy{"round-trip", "the host maps these bytes for writing, and changes none",
                    "Map them with CL_MAP_READ.", "zcopy_buffer_map(buffer, ZCOPY_READ, &pointer)",
                    returned * given.seconds};
    }
    return Remedy{"round-trip",
                  text("about ", percent(returned),
                       given.kind == "upload"
                           ? " of these bytes had just been downloaded, and the host changed none"
                           : " of these bytes went back to the device, and the host read none"),
                  "Leave them on the device: give the next kernel the first object, or copy there.",
                  "zcopy_copy(workspace, zcopy_at_buffer(to, 0, 0), zcopy_at_buffer(from, 0, 0), "
                  "bytes, 1)",
                  returned * given.seconds};
  }
  if (const double share = wasted_share(given, tally.unchanged, tally.repeated_bytes);
      share >= 0.5) {
    return Remedy{"unchanged-upload",
                  text("about ", percent(share), " of these bytes had been uploaded already"),
                  "Keep the object, and upload only when the bytes have changed.",
                  "zcopy_buffer_wrap(workspace, array, bytes, ZCOPY_READ, NULL, &buffer)",
                  share * given.seconds};
  }
  if (const double share = wasted_share(given, tally.unread, tally.bytes); share >= 0.5) {
    return Remedy{"unread-download",
                  text("the host never read about ", percent(share), " of these bytes"),
                  "Download only the results that the host will read.",
                  "zcopy_buffer_map(buffer, ZCOPY_READ, &pointer)", share * given.seconds};
  }
  return std::nullopt;
}

std::optional<Remedy> fresh_pages(const Transfers& given) {
  if (given.tally.count < 4 || !given.is_mostly(given.tally.cold_bytes)) return std::nullopt;
  const double share = ratio(given.tally.cold_bytes, given.tally.bytes);
  return Remedy{"fresh-pages",
                text(size_text(given.tally.cold_bytes),
                     " went to pages that were never touched, which the system had to provide"),
                "Download into one array that you keep from step to step.",
                "zcopy_set_output(io, \"y\", array, bytes)",
                std::min(share * given.all(Step::kFreshPages), 0.9 * given.seconds)};
}

// What loading through zcopy still takes where the device needs a copy. Each byte is read into
// pinned memory, and then crosses the bus.
double streaming_seconds(const Transfers& given) {
  return 2 * given.all(Step::kPinnedCopy) + given.all(Step::kNewObject);
}

std::optional<Remedy> repacked_weights(const Transfers& given) {
  if (!given.is_mostly(given.tally.repacked_bytes)) return std::nullopt;
  const double seconds = std::max(given.seconds, seconds_of(given.tally.repacking_nanoseconds));
  const double left = given.may_share(ZCOPY_MEMORY_FILE) ? 0 : streaming_seconds(given);
  return Remedy{"repacked-weight",
                text(size_text(given.tally.repacked_bytes),
                     " come from a file, and a kernel turns them into another layout at each load"),
                "Give that kernel to zcopy, which runs it once and then loads its results from a "
                "cache. Do not read the tensors yourself.",
                "options.prepare_on_device = repack; options.use_cache = 1; "
                "zcopy_weights_open(workspace, path, &options, &weights)",
                seconds - left,
                given.twice_bytes()};
}

std::optional<Remedy> file_held_twice(const Transfers& given) {
  if (!given.is_mostly(given.tally.file_bytes)) return std::nullopt;
  const std::string what = text(size_text(given.twice_bytes()),
                                " are held twice, in a file's pages and in memory objects");
  constexpr const char* kOpen = "zcopy_weights_open(workspace, path, NULL, &weights)";
  if (given.may_share(ZCOPY_MEMORY_FILE)) {
    return Remedy{"held-twice",
                  what,
                  "If no kernel writes these bytes, let kernels read the file in place. If it is "
                  "no model's, open it with "
                  "zcopy_buffer_open_file. Misaligned tensors need `zcopy align`.",
                  kOpen,
                  given.seconds,
                  given.twice_bytes()};
  }
  return Remedy{"held-twice",
                what,
                "If no kernel writes these bytes, let zcopy stream the file to the device, and do "
                "not read it yourself. If it is no "
                "model's, unmap each part after its upload.",
                kOpen,
                given.seconds - streaming_seconds(given),
                given.twice_bytes()};
}

std::optional<Remedy> array_held_twice(const Transfers& given) {
  if (given.kind != "upload" || given.is_loop() || given.twice_bytes() < kLeastWorthFreeing)
    return std::nullopt;
  const std::string what = text(size_text(given.twice_bytes()),
                                " are held twice, in the host's arrays and in memory objects");
  if (given.may_share(ZCOPY_MEMORY_ORDINARY)) {
    return Remedy{"held-twice",
                  what,
                  "Get the arrays from zcopy_host_allocate, and wrap them, with ZCOPY_READ_WRITE "
                  "if kernels may change them. If they are read from a "
                  "model's file, open that with zcopy_weights_open instead.",
                  "zcopy_buffer_wrap(workspace, array, bytes, ZCOPY_READ, NULL, &buffer)",
                  given.copying_seconds(),
                  given.twice_bytes()};
  }
  return Remedy{"held-twice",
                what,
                "Upload through one small array, or free each as soon as it is uploaded. If they "
                "are read from a model's file, "
                "let zcopy stream that to the device instead.",
                "zcopy_weights_open(workspace, path, NULL, &weights)",
                given.seconds - streaming_seconds(given),
                given.twice_bytes()};
}

const char* binding_call(const Transfers& given) {
  if (given.site.description.at("image") == true)
    return "zcopy_buffer_wrap_image(workspace, pixels, &layout, ZCOPY_READ_WRITE, NULL, &buffer)";
  return given.kind == "download" ? "zcopy_set_output(io, \"y\", array, bytes)"
                                  : "zcopy_set_input(io, \"x\", array, bytes)";
}

std::optional<Remedy> in_place(const Transfers& given) {
  if (given.kind == "map") return std::nullopt;
  const double saved = given.copying_seconds() - given.all(Step::kHandOver);
  if (given.may_share(ZCOPY_MEMORY_ORDINARY)) {
    const bool is_reused = !given.run.sees_frees || given.is_mostly(given.tally.reused_bytes);
    return Remedy{"zero-copy",
                  "this device can use host memory in place",
                  is_reused ? "Get the array from zcopy_host_allocate, bind it once, and launch "
                              "inside a run."
                            : "Get the arrays from zcopy_host_allocate, bind each in place of this "
                              "transfer, and launch inside a run.",
                  binding_call(given),
                  saved,
                  given.twice_bytes()};
  }
  if (!given.may_share(ZCOPY_MEMORY_ALLOCATED)) return std::nullopt;
  return Remedy{"zero-copy",
                "this device works in place, but only on memory that its driver allocates",
                "Keep the host's data in such a buffer, and map it in place of this transfer.",
                "zcopy_buffer_allocate(workspace, bytes, ZCOPY_READ_WRITE, NULL, &buffer)",
                saved,
                given.twice_bytes()};
}

// Pinning takes longer than one copy saves.
std::optional<Remedy> pinned(const Transfers& given) {
  if (given.device.home == kInHost || !given.is_loop() || given.is_mostly(given.tally.pinned_bytes))
    return std::nullopt;
  if (given.site.description.at("host_allocated") == true) return std::nullopt;
  return Remedy{"pinned", "this device copies pinned memory faster",
                "Keep one array from step to step, and bind it once. zcopy pins it, and kernels "
                "still get a copy on the device.",
                binding_call(given), given.seconds - given.all(Step::kPinnedCopy)};
}

// It is worth knowing of, even if nothing here is faster.
Remedy silent_copy(const Transfers& given) {
  const uint64_t copy_bytes = given.site.tally.highs.asked_bytes;
  const double saved = given.seconds - given.all(Step::kHandOver);
  if (given.may_share(ZCOPY_MEMORY_ORDINARY)) {
    return {"silent-copy",
            text("the driver copies wrapped memory of this size that is aligned to ",
                 given.site.description.at("alignment"), " bytes"),
            "Get the array from zcopy_host_allocate, and let zcopy wrap it.",
            "zcopy_buffer_wrap(workspace, array, bytes, ZCOPY_READ_WRITE, NULL, &buffer)",
            saved,
            copy_bytes};
  }
  if (given.may_share(ZCOPY_MEMORY_ALLOCATED)) {
    return {"silent-copy",
            "the driver copies all wrapped memory, and shares only what it allocates",
            "Keep the host's data in such a buffer, and map it.",
            "zcopy_buffer_allocate(workspace, bytes, ZCOPY_READ_WRITE, NULL, &buffer)",
            saved,
            copy_bytes};
  }
  return {"silent-copy", "the driver keeps a copy of wrapped memory",
          "That is the safe choice here, as kernels may be slower in place. Tuning times yours "
          "both ways.",
          "zcopy_io_tune(io, step, user_data, NULL, &tuning)"};
}

bool is_worth_it(const Remedy& remedy, const Transfers& given) {
  if (remedy.saved_seconds > kLeastWorthSaving * given.seconds) return true;
  // Memory is not bought with a loop's time.
  return remedy.saved_bytes >= kLeastWorthFreeing &&
         (remedy.saved_seconds >= 0 || !given.is_loop());
}

std::optional<Remedy> better_route(const Transfers& given) {
  if (given.kind == "wrap") return silent_copy(given);
  if (given.mean_bytes < kLeastJudgedBytes) return std::nullopt;
  for (const auto find : {repacked_weights, file_held_twice, array_held_twice, in_place, pinned}) {
    if (std::optional<Remedy> remedy = find(given); remedy && is_worth_it(*remedy, given))
      return remedy;
  }
  return std::nullopt;
}

// Only a device with memory of its own has engines that copy while kernels run.
std::optional<Remedy> overlap(const Transfers& given, double kernel_seconds) {
  if (!given.is_discrete() || given.mean_bytes < kLeastJudgedBytes || given.tally.steps < 8 ||
      !given.is_loop() || !given.is_mostly(given.tally.serial_bytes))
    return std::nullopt;
  return Remedy{"overlap", "these transfers take turns with kernels, and could run beside them",
                "If a step does not need the results of the one before, keep several steps in "
                "flight with a ring.",
                "zcopy_ring_create(workspace, &options, &ring)",
                std::min(given.seconds, kernel_seconds) - given.all(Step::kDrain)};
}

}  // namespace

bool is_in_place(const Case& given) {
  const Transfers transfers{given};
  const Json& site = given.site.description;
  if (given.trial == nullptr || (transfers.kind != "map" && transfers.kind != "wrap")) return false;
  if (given.device.home != kInHost && site.at("image") == true) return false;
  if (transfers.kind == "wrap") {
    const ObjectTally& objects = given.site.tally.objects;
    return given.trial->wraps_in_place(objects.bytes / std::max<uint64_t>(objects.count, 1),
                                       site.at("alignment"));
  }
  const bool may_be_hosts = given.device.home == kInHost || site.at("host_allocated") == true;
  return may_be_hosts && !transfers.is_discrete() && given.trial->allocates_in_place();
}

double transfer_seconds(const Case& given) {
  constexpr uint64_t kEnoughTimed = 16;
  const Transfers transfers{given};
  const TransferTally& tally = transfers.tally;
  const double timed = seconds_of(tally.timed_nanoseconds);
  const double timed_share = ratio(tally.timed_bytes, tally.bytes);
  if (timed_share >= 0.9 || (tally.timed_count >= kEnoughTimed && timed_share > 0))
    return timed / timed_share;
  double tried = 0;
  if (transfers.kind == "upload") {
    tried = transfers.all(Step::kUpload) +
            (1 - ratio(tally.repeated_bytes, tally.bytes)) * transfers.all(Step::kNewObject);
  } else if (transfers.kind == "download") {
    tried = transfers.all(Step::kDownload) +
            ratio(tally.cold_bytes, tally.bytes) * transfers.all(Step::kFreshPages);
  }
  const bool is_pinned = tried == 0 || transfers.is_mostly(tally.pinned_bytes);
  if (is_pinned) tried = transfers.all(Step::kPinnedCopy);
  return timed + std::max((1 - timed_share) * tried, seconds_of(tally.enqueue_nanoseconds));
}

std::vector<Remedy> remedies_for_transfers(const Case& given, double seconds,
                                           double& kernel_seconds) {
  Transfers transfers{given};
  transfers.seconds = seconds;
  std::vector<Remedy> remedies;
  const auto add = [&](Remedy remedy) {
    remedy.saved_seconds = std::max(remedy.saved_seconds, 0.0);
    transfers.seconds = std::max(transfers.seconds - remedy.saved_seconds, 0.0);
    remedies.push_back(std::move(remedy));
  };
  // With most of the transfers gone, nothing is known of the rest.
  if (const auto remedy = needless(transfers)) return {*remedy};
  if (given.trial == nullptr) {
    for (const auto find : {repacked_weights, file_held_twice, array_held_twice}) {
      if (const auto remedy = find(transfers)) return {*remedy};
    }
    return {};
  }
  if (const auto remedy = fresh_pages(transfers)) add(*remedy);
  if (const auto remedy = better_route(transfers)) add(*remedy);
  if (const auto remedy = overlap(transfers, kernel_seconds);
      remedy && is_worth_it(*remedy, transfers)) {
    kernel_seconds -= remedy->saved_seconds;
    add(*remedy);
  }
  return remedies;
}

}  // namespace zcopy::advise
