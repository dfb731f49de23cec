// What the camera and video samples do with each frame: a kernel adds up the luma in each row of
// its first plane.
#pragma once

#include <numeric>

#include "sample.hpp"

class Brightness {
 public:
  Brightness(const zcopy::Workspace& workspace, size_t slots)
      : sum_(workspace, R"(
          kernel void sum(global const uchar* y, int offset, int pitch, int row_bytes, int step,
                          global uint* sums) {
            global const uchar* row = y + offset + (int)get_global_id(0) * pitch;
            uint sum = 0;
            for (int x = 0; x < row_bytes; x += step) sum += row[x];
            sums[get_global_id(0)] = sum;
          })"),
        results_(slots) {}

  // Binds the frame in the slot that the ring gives next, and submits that step.
  void submit(zcopy::Ring& ring, const zcopy::Frame& frame) {
    zcopy::Slot& slot = ring.take();
    const zcopy_plane luma = frame.plane(0);
    Result& result = results_[slot.index()];
    if (result.sums.size() != luma.rows) {
      zcopy::HostVector<cl_uint> sums(luma.rows);
      slot.io.set_output("sums", sums);
      result.sums = std::move(sums);
    }
    const cl_int step = frame.format() == ZCOPY_PIXELS_YUYV ? 2 : 1;
    result.samples = luma.rows * luma.row_bytes / step;
    slot.io.set_input("frame", frame);
    ring.submit([&](auto& run) {
      sum_(slot.queue(), luma.rows, luma.mem, cl_int(luma.offset), cl_int(luma.pitch),
           cl_int(luma.row_bytes), step, run["sums"]);
    });
  }

  // Of a step that has ended.
  double mean(const zcopy::Slot& slot) const {
    const Result& result = results_[slot.index()];
    return std::accumulate(result.sums.begin(), result.sums.end(), 0.0) / double(result.samples);
  }

 private:
  struct Result {
    zcopy::HostVector<cl_uint> sums;
    size_t samples = 0;
  };

  Kernel sum_;
  std::vector<Result> results_;
};
