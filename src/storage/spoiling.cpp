#include "storage/spoiling.hpp"

namespace zcopy::core {
namespace {

// Whether the host's bytes are this process's alone, and so in no file.
bool host_is_private(Locked& state) {
  if (state->host_is_private) return *state->host_is_private;
  const Request& request = state.allocation().request;
  const auto is_anonymous = [](Pages pages) { return pages.backing == Pages::Backing::kAnonymous; };
  state->host_is_private = !request.is(kDescriptor | kHardwareBuffer | kOpaque) &&
                           std::ranges::all_of(pages_in(request.addresses()), is_anonymous);
  return *state->host_is_private;
}

// The parts of the outputs that are not uploaded.
std::vector<Range> pure_outputs(const RunUse& run) {
  std::vector<Range> parts;
  for (const Range& output : run.outputs) {
    size_t next = output.offset;
    for (const Range& input : run.inputs) {
      if (!input.overlaps(output)) continue;
      if (input.offset > next) parts.push_back({next, input.offset - next});
      next = input.end();
    }
    if (next < output.end()) parts.push_back({next, output.end() - next});
  }
  return parts;
}

// Whether bytes between rows or planes travel along with the outputs.
bool has_others_bytes(const RunUse& run) {
  return std::ranges::any_of(run.outputs, [&](const Range& output) {
    return std::ranges::none_of(run.results, [&](const Layout& result) {
      return !result.has_gaps() && result.offset == output.offset && result.bytes() == output.bytes;
    });
  });
}

}  // namespace

void spoil_outputs(Locked& state, const RunUse& run, bool has_neighbours) {
  const Allocation& allocation = state.allocation();
  if (!state->memory || !state->memory->traits.copies_on_request) return;
  // Outputs, unused bytes and the gaps between rows may be written on the host, and no kernel will
  // read those.
  const bool reads_all = !run.inputs.empty() && run.inputs.front().bytes == allocation.size();
  const auto has_gaps = [](const RunUse::Rows& rows) { return rows.layout.has_gaps(); };
  if (!reads_all || std::ranges::any_of(run.rows, has_gaps))
    allocation.device().tell_checker(allocation.mem, ZCOPY_CHECK_WRITE_OUTSIDE_MAP);

  // A fill may reach wrapped bytes at once, so none are spoilt that a neighbour's input still
  // needs.
  if (has_neighbours && allocation.placement() != ZCOPY_STAGED) return;
  if (allocation.placement() == ZCOPY_IN_PLACE && has_others_bytes(run)) return;
  for (const Range& range : pure_outputs(run)) {
    if (host_is_private(state)) {
      if (!state->memory->traits.takes_commands) return;
      constexpr cl_uchar kSpoilt = 0xff;
      check(clEnqueueFillBuffer(run.queue->get(), allocation.mem, &kSpoilt, 1, range.offset,
                                range.bytes, 0, nullptr, nullptr),
            "clEnqueueFillBuffer");
    } else if (allocation.placement() == ZCOPY_STAGED) {
      // The bytes that no kernel overwrites come back, and spoilt ones must not reach a file or
      // another process. Staged memory may still have some from the name's last array.
      state->memory->upload({*run.queue}, range);
    }
    run.queue->barrier();
  }
}

}  // namespace zcopy::core
