// The parts of python_steps.py's steps that come before and after the launch, in C, for ctypes.
#include <zcopy/zcopy.h>

// What one step is on. The arrays are null unless it binds them.
struct Step {
  zcopy_io* io;
  zcopy_ring* ring;
  size_t bytes;
  void* x;
  void* y;
  bool has_failed;
};

namespace {

void note(Step* step, zcopy_status status) { step->has_failed |= status != ZCOPY_OK; }

}  // namespace

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED void do_nothing(Step* /*step*/) {}

EXPORTED void begin_run(Step* step) {
  if (step->x != nullptr) {
    note(step, zcopy_set_input(step->io, "x", step->x, step->bytes));
    note(step, zcopy_set_output(step->io, "y", step->y, step->bytes));
  }
  cl_mem mem = nullptr;
  note(step, zcopy_io_begin(step->io));
  note(step, zcopy_io_mem(step->io, "x", &mem));
  note(step, zcopy_io_mem(step->io, "y", &mem));
}

EXPORTED void end_run(Step* step) { note(step, zcopy_io_end(step->io)); }

// The ring stays full: this collects the oldest step, and begins another in its slot.
EXPORTED void begin_ring_step(Step* step) {
  const zcopy_slot* slot = nullptr;
  if (zcopy_ring_pending(step->ring) == zcopy_ring_size(step->ring))
    note(step, zcopy_ring_collect(step->ring, &slot));
  note(step, zcopy_ring_take(step->ring, &slot));
  begin_run(step);
}

EXPORTED void submit_ring_step(Step* step) {
  note(step, zcopy_ring_submit(step->ring, 0, nullptr));
}
