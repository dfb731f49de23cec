// Runs the caller's kernels on one tensor at a time.
#pragma once

#include "weights/plan.hpp"

namespace zcopy::weights {

class DevicePreparer {
 public:
  // The place for a tensor's stored bytes. Getting it waits for the queue, so a caller gets the
  // next one before it enqueues what may overlap the reading. Empty if the tensor is streamed.
  using Input = std::optional<HostView<char>>;

  // The first two must outlive it.
  DevicePreparer(const Request& request, Model& model, std::span<const Piece> pieces);

  Input input_for(const Piece& piece) const;
  // Later commands find the prepared tensor at the start of result(), which must not be mapped.
  void prepare(const Piece& piece, Input input);
  const Buffer& result() const { return result_; }

 private:
  bool is_streamed(const Entry& tensor) const;
  void barrier() const;

  const Request& request_;
  Model& model_;
  bool has_own_memory_;
  Buffer input_;
  Buffer result_;
};

}  // namespace zcopy::weights
