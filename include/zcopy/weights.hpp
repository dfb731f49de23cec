// A model's parameters, straight from their file. Link zcopy::weights.
#ifndef ZCOPY_WEIGHTS_HPP
#define ZCOPY_WEIGHTS_HPP

#include <zcopy/zcopy.hpp>

namespace zcopy {

struct Weight {
  std::string name;
  // As NumPy and TVM name it, such as "float32" or "bfloat16", or GGUF's, such as "q4_k".
  std::string type;
  std::vector<int64_t> shape;  // Row-major, which is the reverse of GGUF's order.
  Buffer buffer;               // For kernels to read. It has a cl_mem unless it is empty.
};

// The tensors of a safetensors or GGUF file, of TVM's save_param_dict, or of TVM's
// tensor-cache.json and its shards. The contents tell the format, and a header that does not fit
// its file is refused.
//
// Where the device can work on a file in place, the buffers are views of its mapping, and take no
// private memory. Elsewhere, and for tensors that are not aligned as kernels need, the bytes are
// copied to the device once. The file must not change while its weights live, but another may take
// its name at any time.
//
// Copies of this object share the tensors. Any number of threads may use it.
class Weights {
 public:
  // Of the options, kernel_alignment, require_in_place and force_staging apply.
  Weights(const Workspace& workspace, const std::string& path,
          const zcopy_buffer_options& options = BufferOptions());

  // In the order of the file.
  const Weight* begin() const noexcept { return state_->tensors.data(); }
  const Weight* end() const noexcept { return begin() + size(); }
  size_t size() const noexcept { return state_->tensors.size(); }

  // For a name that the file lacks, the first gives null and the second throws.
  const Weight* find(const std::string& name) const;
  const Weight& operator[](const std::string& name) const;

  // In place only if every tensor is. Otherwise the reason says how much was copied, and why.
  const Placement& placement() const noexcept { return state_->placement; }

 private:
  struct State {
    std::vector<Buffer> ranges;  // Of the file. They come first, so that they go last.
    std::vector<Weight> tensors;
    std::vector<const Weight*> by_name;
    Placement placement;
  };

  std::shared_ptr<const State> state_;
};

}  // namespace zcopy

#endif
