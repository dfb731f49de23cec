#include "storage/staged_images.hpp"

#include "memory/image_of_buffer.hpp"
#include "storage/kernel_handles.hpp"

namespace zcopy::core {
namespace {

void fill_image(const Locked& state, const Queue& queue, const ImageView& image) {
  copy_into_image(queue, image.mem.get(), state.allocation().mem, image.layout);
  queue.counters().bytes_copied += image.layout.bytes();
}

void flush_image(const Locked& state, const Queue& queue, const ImageView& image) {
  copy_out_of_image(queue, image.mem.get(), state.allocation().mem, image.layout);
  queue.counters().bytes_copied += image.layout.bytes();
}

}  // namespace

void begin_staged_images(Locked& state, const RunUse& run) {
  FirstFailure failure;
  for (const RunUse::StagedImage& image : run.staged_images) {
    ++image.view->open_runs;
    // A run that joins another comes after that one's copy.
    if (image.view->open_runs == 1 && reads(image.direction))
      failure.attempt([&] { fill_image(state, *run.queue, *image.view); });
  }
  failure.rethrow();
}

void end_staged_images(Locked& state, const RunUse& run) {
  FirstFailure failure;
  for (const RunUse::StagedImage& image : run.staged_images) {
    // A run that could not begin has no outputs.
    if (writes(image.direction) && !run.outputs.empty())
      failure.attempt([&] { flush_image(state, *run.queue, *image.view); });
    --image.view->open_runs;
    if (image.view->is_released) remove_image(state, *image.view, *run.queue);
  }
  failure.rethrow();
}

// Kernels write only in a run that has the storage to itself, and so do commands.
void flush_staged_images(Locked& state, const Queue& queue, const Layout& bytes) {
  if (!state->ownership.run_writes) return;
  for (const RunUse::StagedImage& image : state->runs.any().staged_images) {
    if (writes(image.direction) && image.view->layout.overlaps(bytes))
      flush_image(state, queue, *image.view);
  }
}

void refill_staged_images(Locked& state, const Queue& queue, const Layout& bytes) {
  if (!state->ownership.run_writes) return;
  for (const RunUse::StagedImage& image : state->runs.any().staged_images) {
    if (image.view->layout.overlaps(bytes)) fill_image(state, queue, *image.view);
  }
}

}  // namespace zcopy::core
