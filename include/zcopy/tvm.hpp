// TVM's Relax models on your own memory. Link zcopy::tvm, which is built against your TVM and
// becomes its OpenCL runtime. A device is the index of TVM's {kDLOpenCL, index}.
//
// zcopy's refusals throw zcopy::Error. Those of TVM, and of the model, throw tvm::ffi::Error.
#ifndef ZCOPY_TVM_HPP
#define ZCOPY_TVM_HPP

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

#include <functional>
#include <variant>
#include <zcopy/weights.hpp>

#pragma GCC visibility push(default)
namespace zcopy::tvm {

// Opens the device at first use, and never closes it. Device 0 is the one that zcopy would choose.
const Workspace& workspace(int device = 0);

// Puts the device on your own workspace, whose queue must be in order, before its first use.
void set_workspace(Workspace workspace, int device = 0);

// A tensor over a buffer of that device's workspace, so that your kernels and the model's pass data
// on the device. Launch yours on the workspace's queue. The buffer must outlive the tensor's uses;
// the tensor keeps `owner` alive.
::tvm::ffi::Tensor as_tensor(const Buffer& buffer, const ::tvm::ffi::Shape& shape, DLDataType type,
                             int device = 0, std::shared_ptr<const void> owner = nullptr);

// A tensor's memory, current after earlier work. It lasts as long as the tensor, unless you set
// another. It is yours until TVM next uses the tensor, and again after each synchronisation.
void* get_native_ptr(const ::tvm::ffi::Tensor& tensor);

// Makes your memory the memory and the contents of a tensor that is not from TVM's pool. It must
// have the tensor's size and outlive it, and is yours as above.
void set_native_ptr(const ::tvm::ffi::Tensor& tensor, void* ptr, size_t bytes);

// One function of a compiled Relax model. One thread at a time may use it.
class Model {
 public:
  // An input's index or name. Outputs have only an index, with tuples counted flat.
  using Key = std::variant<int, std::string>;

  explicit Model(const ::tvm::ffi::Module& executable, int device = 0,
                 const std::string& function = "main");
  // Loads the shared library that export_library wrote.
  static Model load(const std::string& path, int device = 0, const std::string& function = "main");
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  const std::vector<std::string>& input_names() const;

  // Copies a tensor from another device, such as the CPU. All else passes as it is.
  void set_input(const Key& key, const ::tvm::ffi::Any& value);

  // Makes every later run read your dense array. Write to it freely between runs. It must last
  // until it is replaced or the model goes; the model keeps `owner` alive for that long.
  void set_input_zero_copy(const Key& key, const void* ptr, const ::tvm::ffi::Shape& shape,
                           DLDataType type, std::shared_ptr<const void> owner = nullptr);
  // The same for a result, whose shape and type these must be.
  void set_output_zero_copy(int index, void* ptr, const ::tvm::ffi::Shape& shape, DLDataType type,
                            std::shared_ptr<const void> owner = nullptr);
  // Later runs return that result as a TVM tensor.
  void unbind_output(int index);

  // Sets each input that has a tensor's name, as it is or with '_' for each '.', and keeps the
  // weights alive. They must be of the device's workspace. It fails if no name matches.
  void set_weights(const Weights& weights);

  // Runs the model, and waits for the bound outputs. Gives all results, with null for those.
  std::vector<::tvm::ffi::Any> run();

  struct Launch {
    std::vector<::tvm::ffi::Any> results;
    Run run;
  };
  // The first half of run(): it enqueues the kernels, and leaves the run open on the workspace's
  // queue. Call its end() or end_async() before any other use of the model.
  [[nodiscard]] Launch launch();
  // Waits for a run that end_async() left in flight, and reports its failure.
  void wait();

  // Runs the model many times, and keeps the fastest placements of its bound arrays, as Io::tune
  // does. The names are "input 0", "output 0" and so on. `before_launch` is called in each run; to
  // stop early, throw from it every time.
  Tuning tune(const zcopy_tune_options& options = TuneOptions(),
              const std::function<void()>& before_launch = nullptr);
  // Gives the bound arrays the placements of an earlier Tuning.
  void set_placements(const Placements& placements);

  Placement input_placement(const Key& key);
  // A forecast until the first run.
  Placement output_placement(int index);

  // Builds every kernel for this device. The bytes are those of TVM's GetPreCompiledPrograms.
  std::string program_binaries() const;
  // Uses such bytes instead of compiling. They suit only the same model, device and driver.
  void set_program_binaries(const std::string& binaries);

 private:
  struct __attribute__((visibility("hidden"))) State;
  std::unique_ptr<State> state_;
};

}  // namespace zcopy::tvm
#pragma GCC visibility pop

#endif
