// What all contenders share: one device, one queue and one program.
#pragma once

#include "common/opencl.hpp"

namespace zcopy::bench {

class Rig {
 public:
  // The pointwise kernel does `extra_work` further operations on each element.
  explicit Rig(const std::string& device, int extra_work = 0);

  // The pointwise kernel: out[i] = in[i] + 1.
  void add_one(cl_mem in, cl_mem out, size_t count, cl_command_queue on = nullptr) const {
    tools::launch(on != nullptr ? on : queue(), kernel, count, in, out);
  }

  Workspace workspace;
  cl::Context context;
  cl::CommandQueue queue;
  size_t tile;  // The side of a square work-group.
  cl::Program program;
  cl::Kernel kernel;
};

}  // namespace zcopy::bench
