// Remedies that take a transfer's bytes by another route: from a file, in place, or pinned.
#include "advise/report/transfers.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

using tools::size_text;
using tools::text;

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
                "options.prepared_bytes = repacked_bytes; options.prepare_on_device = repack; "
                "options.layout_key = \"my layout 1\"; options.use_cache = 1; "
                "zcopy_weights_open(workspace, path, &options, &weights)",
                seconds - left,
                given.twice_bytes()};
}

std::optional<Remedy> file_held_twice(const Transfers& given) {
  if (!given.is_mostly(given.tally.file_bytes)) return std::nullopt;
  const std::string what = given.twice_bytes() == 0
                               ? "these bytes are copied from a file's pages"
                               : text(size_text(given.twice_bytes()),
                                      " are held twice, in a file's pages and in memory objects");
  constexpr const char* kOpen = "zcopy_weights_open(workspace, path, NULL, &weights)";
  if (given.may_share(ZCOPY_MEMORY_FILE)) {
    return Remedy{
        "held-twice",
        what,
        "If no kernel writes these bytes, let kernels read the file in place. If it is "
        "no model's, open it with zcopy_buffer_open_file. Misaligned tensors need `zcopy align`.",
        kOpen,
        given.seconds,
        given.twice_bytes()};
  }
  return Remedy{"held-twice",
                what,
                "If no kernel writes these bytes, let zcopy stream the file to the device, and do "
                "not read it yourself. If it is no model's, unmap each part after its upload.",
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
                  "if kernels may change them. If they are read from a model's file, open that "
                  "with zcopy_weights_open instead.",
                  "zcopy_buffer_wrap(workspace, array, bytes, ZCOPY_READ, NULL, &buffer)",
                  given.copying_seconds(),
                  given.twice_bytes()};
  }
  return Remedy{"held-twice",
                what,
                "Upload through one small array, or free each as soon as it is uploaded. If they "
                "are read from a model's file, let zcopy stream that to the device instead.",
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
  if (given.trial == nullptr) return std::nullopt;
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

}  // namespace

std::optional<Remedy> better_route(const Transfers& given) {
  if (given.kind == "wrap" && given.trial != nullptr) return silent_copy(given);
  if (given.mean_bytes < kLeastJudgedBytes) return std::nullopt;
  for (const auto find : {repacked_weights, file_held_twice, array_held_twice, in_place, pinned}) {
    if (std::optional<Remedy> remedy = find(given); remedy && is_worth_it(*remedy, given))
      return remedy;
  }
  return std::nullopt;
}

}  // namespace zcopy::advise
