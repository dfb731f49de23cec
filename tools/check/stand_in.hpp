// A copy of an object for a rehearsal. A buffer or SVM gets guard bytes on both sides.
#pragma once

#include <span>

#include "check/stage.hpp"
#include "check/state.hpp"

namespace zcopy::checker {

// Its functions only enqueue their work, and throw Cancelled.
class StandIn {
 public:
  // A buffer starts `skew` bytes past a page boundary, on a device that works in place.
  StandIn(Stage& stage, const Object& original, size_t skew);

  void bind(cl_kernel kernel, cl_uint index, size_t offset) const;
  // The host may use bytes() from when an open() has ended until the next close().
  void open();
  void close();

  // With the guards.
  std::span<char> bytes() const { return {host_, total_}; }
  // Where the object's own bytes are in those.
  Span inside() const { return {front_, front_ + original_.subject->bytes}; }

 private:
  void make_buffer(size_t skew);
  void make_svm();
  void make_image();
  template <class Transfer>
  void transfer_image(Transfer transfer) const;

  Stage& stage_;
  const Object& original_;
  size_t front_;
  size_t total_;
  char* host_ = nullptr;
  cl_mem whole_ = nullptr;
  cl_mem mem_ = nullptr;
};

}  // namespace zcopy::checker
