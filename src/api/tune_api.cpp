// The entry points of zcopy/tune.h.
#include <chrono>

#include "api/boundary.hpp"

using namespace zcopy::core;

namespace {

double steady_microseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

void call_step(zcopy_io& io, zcopy_launch_callback step, void* user_data) {
  FirstFailure failure;
  io.is_in_step = true;
  failure.attempt([&] {
    if (const zcopy_status status = step(&io, user_data); status != ZCOPY_OK)
      fail(status, "the step failed: ", zcopy_last_error());
  });
  io.is_in_step = false;
  io.run_buffers.clear();
  failure.rethrow();
}

}  // namespace

void zcopy::core::refuse_in_step(const zcopy_io& io) {
  if (io.is_in_step)
    fail(ZCOPY_ERROR_IN_RUN, "the run is zcopy_io_tune's; return from the step to end it");
}

zcopy_status zcopy_io_tune(zcopy_io* io, zcopy_launch_callback step, void* user_data,
                           const zcopy_tune_options* options, const zcopy_tuning** out_tuning) {
  if (out_tuning != nullptr) *out_tuning = nullptr;
  return guarded(__func__, [&] {
    Io& core = *required(io, "the io").core;
    if (step == nullptr) fail_null("the step");
    const zcopy_tune_options known = read_options(options);
    Tuning::Job job{[&] { call_step(*io, step, user_data); }, steady_microseconds,
                    1000 * static_cast<double>(known.max_milliseconds)};
    if (known.clock != nullptr) job.clock = [&] { return known.clock(user_data); };
    io->tuning = std::make_unique<Tuning>(core, job);
    if (out_tuning != nullptr) *out_tuning = &io->tuning->report();
  });
}

zcopy_status zcopy_io_set_placement(zcopy_io* io, const char* name, zcopy_placement placement) {
  return guarded(__func__, [&] {
    if (placement > ZCOPY_DEVICE_ONLY) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(placement),
           " is not a placement; pass one such as ZCOPY_IN_PLACE, or zero");
    }
    required(io, "the io")
        .core->prefer(&required(name, "the name"),
                      placement != 0 ? std::optional(placement) : std::nullopt);
  });
}
