// What the caller asks of a load, and what the device allows.
#pragma once

#include <zcopy/weights.h>

#include <zcopy/zcopy.hpp>

namespace zcopy::weights {

class Request {
 public:
  // Refuses options that make no sense. The workspace stays the caller's.
  Request(zcopy_workspace* borrowed, const zcopy_weights_options* given);
  Request(const Request&) = delete;
  ~Request() { workspace.detach(); }

  bool prepares() const {
    return options.prepare_on_host != nullptr || options.prepare_on_device != nullptr;
  }
  bool wants_cache() const { return options.use_cache != 0 || options.cache_folder != nullptr; }

  // These come in this order, so that a refusal never leaves the workspace to be released.
  const zcopy_weights_options options;
  const uint64_t view_alignment;  // For a sub-buffer that every device of the context can use.
  const uint64_t most_buffer_bytes;
  Workspace workspace;
};

// It is no Error, so that nothing takes it for a failure of zcopy's own and goes on.
struct CallbackFailure {
  zcopy_status status;
  std::string message;
};

// Throws that unless a callback's status is ZCOPY_OK. `doing` goes before the callback's own
// message.
void check_callback(zcopy_status status, const std::string& doing);

void check_opencl(cl_int code, const char* function);

// One stage of a load, for the caller's progress callback. A stage with no bytes is not reported.
class Progress {
 public:
  Progress(const Request& request, const char* stage, uint64_t all_bytes);
  void add(uint64_t bytes) { reach(done_bytes_ + bytes); }
  void reach(uint64_t done_bytes);

 private:
  void report();

  const zcopy_weights_options& options_;
  const char* stage_;
  uint64_t all_bytes_;
  uint64_t done_bytes_ = 0;
  uint64_t reported_bytes_ = 0;
};

}  // namespace zcopy::weights
