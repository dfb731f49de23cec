// The ways to get a quantised model onto the device.
#pragma once

#include <functional>
#include <memory>

#include "common/opencl.hpp"
#include "weights/formats/model.hpp"

namespace zcopy::bench {

// What a runtime has before it loads a model. Its kernels are built, and have run once.
struct Runtime {
  Runtime(std::string model_path, std::string cache_path);

  const std::string model;
  const std::string cache_folder;
  // A plain load gets the header for nothing, and zcopy's reads it.
  const std::vector<weights::Entry> tensors;
  const Workspace workspace;
  const cl::Context context;
  const cl::CommandQueue queue;
  const cl::Program program;
  cl::Kernel repack;
  cl::Kernel sum;
};

struct LoadedModel {
  struct Tensor {
    cl_mem mem;
    size_t offset;
    size_t bytes;
  };

  std::vector<Tensor> tensors;
  std::shared_ptr<void> owner;
};

// From a mapping of the file, with a write for each tensor, and perhaps a kernel after it.
LoadedModel load_plainly(Runtime& runtime, bool repacks);
LoadedModel load_by_zcopy(Runtime& runtime, bool repacks, zcopy_cache_outcome expected);
// No load: it writes as many bytes as the tensors have, and waits for the disk.
void write_plain_file(const Runtime& runtime);

// A kernel reads every weight. Two loads of one layout give the same number.
uint32_t read_all(Runtime& runtime, const LoadedModel& model);

}  // namespace zcopy::bench
