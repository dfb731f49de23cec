// A camera's ring of frames: its thread fills free frames while the caller works on a full one.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "sample.hpp"

class FrameRing {
 public:
  static constexpr size_t kSlots = 4;
  static constexpr size_t kMaxPixels = size_t{320} * 240;

  static size_t pixels(size_t frame) { return kMaxPixels - frame % 5 * 9973; }
  static cl_uchar pixel(size_t frame, size_t i) { return static_cast<cl_uchar>(frame * 3 + i); }

  FrameRing() = default;
  FrameRing(const FrameRing&) = delete;
  FrameRing& operator=(const FrameRing&) = delete;
  ~FrameRing() {
    change([&] { stopping_ = true; });
    if (camera_.joinable()) camera_.join();
  }

  zcopy::HostVector<cl_uchar>& slot(size_t frame) { return slots_[frame % kSlots]; }

  // Binding a buffer once makes it the host's between runs, so the camera needs no maps.
  std::vector<zcopy::Buffer> wrap_slots(const zcopy::Workspace& workspace, zcopy::Io& io) {
    std::vector<zcopy::Buffer> frames;
    for (auto& pixels : slots_) {
      io.set_input("frame",
                   frames.emplace_back(zcopy::Buffer::wrap(workspace, pixels, ZCOPY_READ)));
    }
    return frames;
  }

  void start(size_t frames) {
    camera_ = std::thread([this, frames] {
      for (size_t frame = 0; frame < frames; ++frame) {
        if (!wait_until([&] { return frame < recycled_ + kSlots; })) return;
        for (size_t i = 0; i < pixels(frame); ++i) slot(frame)[i] = pixel(frame, i);
        change([&] { ++filled_; });
      }
    });
  }
  void wait_for_frame() {
    wait_until([&] { return filled_ > recycled_; });
  }
  void recycle_frame() {
    change([&] { ++recycled_; });
  }

 private:
  template <class Change>
  void change(Change apply) {
    const std::scoped_lock lock(mutex_);
    apply();
    changed_.notify_all();
  }
  template <class Condition>
  bool wait_until(Condition holds) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || holds(); });
    return !stopping_;
  }

  std::vector<zcopy::HostVector<cl_uchar>> slots_{kSlots, zcopy::HostVector<cl_uchar>(kMaxPixels)};
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t filled_ = 0;
  size_t recycled_ = 0;
  bool stopping_ = false;
  std::thread camera_;
};
