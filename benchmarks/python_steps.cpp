// The steps of python_steps.py in C, for ctypes. Each gives false if a call has failed.
#include <zcopy/zcopy.h>

namespace {

bool launch(cl_command_queue queue, cl_kernel kernel, size_t items, cl_mem x, cl_mem y) {
  return clSetKernelArg(kernel, 0, sizeof(cl_mem), &x) == CL_SUCCESS &&
         clSetKernelArg(kernel, 1, sizeof(cl_mem), &y) == CL_SUCCESS &&
         clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr) ==
             CL_SUCCESS;
}

}  // namespace

struct Step {
  zcopy_io* io;
  zcopy_ring* ring;
  cl_command_queue queue;
  cl_kernel kernel;
  size_t items;
  // Null unless the step binds.
  float* x;
  float* y;
};

#define EXPORTED extern "C" __attribute__((visibility("default")))

// A step in Python calls this in place of PyOpenCL's launch.
EXPORTED bool launch_in_run(const Step* step) {
  cl_mem x = nullptr;
  cl_mem y = nullptr;
  return zcopy_io_mem(step->io, "x", &x) == ZCOPY_OK &&
         zcopy_io_mem(step->io, "y", &y) == ZCOPY_OK &&
         launch(step->queue, step->kernel, step->items, x, y);
}

EXPORTED bool run_step(const Step* step) {
  const size_t bytes = step->items * sizeof(float);
  if (step->x != nullptr && (zcopy_set_input(step->io, "x", step->x, bytes) != ZCOPY_OK ||
                             zcopy_set_output(step->io, "y", step->y, bytes) != ZCOPY_OK)) {
    return false;
  }
  return zcopy_io_begin(step->io) == ZCOPY_OK && launch_in_run(step) &&
         zcopy_io_end(step->io) == ZCOPY_OK;
}

// The ring stays full: this collects the oldest step, and submits another in its slot.
EXPORTED bool ring_step(const Step* step) {
  const zcopy_slot* slot = nullptr;
  if (zcopy_ring_pending(step->ring) == zcopy_ring_size(step->ring) &&
      zcopy_ring_collect(step->ring, &slot) != ZCOPY_OK) {
    return false;
  }
  if (zcopy_ring_take(step->ring, &slot) != ZCOPY_OK) return false;
  Step own = *step;
  own.io = slot->io;
  own.queue = slot->queue;
  return zcopy_io_begin(own.io) == ZCOPY_OK && launch_in_run(&own) &&
         zcopy_ring_submit(step->ring, 0, nullptr) == ZCOPY_OK;
}
