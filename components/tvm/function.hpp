// A Relax function with its arguments, and the plan of which results go straight to bound arrays.
// The Model around it has the io, which hands those arrays to the device.
#pragma once

#include <optional>
#include <set>
#include <zcopy/tvm.hpp>

#include "bound_call.hpp"

namespace zcopy::tvm_plugin {

struct HostArray {
  const void* ptr;
  ffi::Shape shape;
  DLDataType type;
  std::shared_ptr<const void> owner{};

  size_t bytes() const;
  bool overlaps(const HostArray& other) const;
};

class BoundFunction {
 public:
  BoundFunction(const ffi::Module& executable, int device, const std::string& name);

  const std::vector<std::string>& input_names() const { return input_names_; }
  int input_index(const tvm::Model::Key& key) const;
  // The input that takes the tensor of that name in a file, or -1.
  int input_for_weight(std::string name) const;

  // Their names in the io. With `is_bound`, they fail unless it has an array.
  std::string input_name(int index, bool is_bound) const;
  std::string output_name(int index, bool is_bound) const;

  bool has_array(int input) const { return inputs_.contains(input); }
  // Copies tensors from other devices, also inside tuples.
  ffi::Any on_device(const ffi::Any& value) const;

  // Call these once the io has made the same change.
  void set_input(int index, ffi::Any value);
  void bind_input(int index, const HostArray& array);
  void bind_output(int index, const HostArray& array);
  void unbind_output(int index);

  // Checks the arguments. Call it before the io's run begins, since even an empty run may overwrite
  // the outputs.
  void prepare();
  // Inside it. Bound outputs are null among the results.
  std::vector<ffi::Any> call(zcopy_io* io);

  // Why an output's array is copied whatever its placement in the io, or null.
  const char* why_copied(int output) const;

  ffi::Bytes program_binaries() const;
  void set_program_binaries(const ffi::Bytes& binaries) const;

 private:
  struct Bound {
    HostArray array;
    ffi::Tensor tensor;
  };

  bool overlaps_input(const Bound& output) const;
  // The output that kernels may write instead of each allocation.
  std::map<int64_t, int> direct_outputs() const;
  ffi::Function opencl_function(const char* name) const;

  ffi::Module executable_;
  DLDevice where_;
  std::map<int64_t, int64_t> allocations_;
  ffi::Optional<ffi::Module> machine_;
  ffi::Function function_;
  std::vector<std::string> input_names_;
  std::map<int, ffi::Any> arguments_;
  std::map<int, Bound> inputs_;
  std::map<int, Bound> outputs_;
  std::set<int> copied_;
  std::optional<CallPlan> plan_;
};

}  // namespace zcopy::tvm_plugin
