// Making a call and judging how it ends, the log, and comparing bytes.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

// Other drivers block in calls of their own choosing.
bool driver_never_blocks() {
  static const bool is_pocl =
      cl::Platform(
          cl::Device(test::shared_workspace().device(), true).getInfo<CL_DEVICE_PLATFORM>())
          .getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language";
  return is_pocl && !test::is_imitated_gpu();
}

}  // namespace

std::string World::name_of(const Span& span) const {
  const auto memory =
      std::ranges::find_if(memories_, [&](const Memory& m) { return &m == span.memory; });
  const char* kind = span.memory->is_block() ? "block" : span.memory->fd >= 0 ? "memfd" : "memory";
  return text(kind, std::distance(memories_.begin(), memory), "[", span.offset, ":", span.end(),
              "]");
}

std::string World::name_of(const Handle& handle) const {
  const auto found = std::ranges::find_if(handles_, [&](const Handle& h) { return &h == &handle; });
  const char* kind = handle.frame != nullptr ? "frame" : handle.is_image ? "image" : "buffer";
  return text(kind, std::distance(handles_.begin(), found));
}

std::string World::name_of(const cl::CommandQueue& queue) {
  auto found = std::ranges::find(queues_, queue(), [](const auto& known) { return known(); });
  if (found == queues_.end()) found = queues_.insert(found, queue);
  const bool far = context_of(queue)() == rig_.other_context.context();
  return text("queue", found - queues_.begin(), far ? " of the other context" : "");
}

std::string World::name_of(const Io& io) const { return text("io", &io - ios_.data()); }

std::string World::name_of(const Plane& plane) {
  return text(plane.rows, " rows of ", plane.row_bytes, " with a pitch of ", plane.signed_pitch());
}

void World::note(const std::string& line) const {
  if (log_ != nullptr) *log_ << "  " << line << std::endl;
}

bool World::call(const std::string& what, const Outcome& outcome, Blocks blocks,
                 const std::function<zcopy_status()>& function) {
  using namespace std::chrono_literals;
  note(what);
  const bool strict =
      driver_never_blocks() &&
      (blocks == Blocks::kNever || (blocks == Blocks::kUnlessImported && !has_imports_));
  zcopy_status status = ZCOPY_OK;
  // A correct call passes however early the gates open, so load cannot make the short time fail it.
  const bool blocked = rig_.gates.watch(strict ? patience_ : 400us, [&] { status = function(); });
  if (blocked && strict) refuse("'", what, "' blocked");
  if (status == ZCOPY_OK) {
    if (!outcome.may_succeed)
      refuse("'", what, "' was not refused with ", zcopy_status_name(outcome.refusals.front()));
    return true;
  }
  if (std::ranges::find(outcome.refusals, status) == outcome.refusals.end())
    refuse("'", what, "' gave ", zcopy_status_name(status), ": ", zcopy_last_error());
  note(text("  refused with ", zcopy_status_name(status)));
  return false;
}

void World::compare(const std::string& what, const uint8_t* seen, const int16_t* expected,
                    size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    if (expected[i] != kUndefined && seen[i] != expected[i])
      refuse("byte ", i, " of ", what, " is ", int{seen[i]}, " instead of ", expected[i]);
  }
}

// Memory that only zcopy can see is checked by maps and kernels instead.
void World::compare_host(const std::string& what, Span span) const {
  if (span.memory->host == nullptr) return;
  compare(what + " " + name_of(span), span.host(), span.expected(), span.bytes);
}

}  // namespace zcopy::model
