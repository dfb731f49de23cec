// TVM's OpenCL module: it builds each kernel at its first use on a device, and launches it.
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/reflection/registry.h>

#include <array>

#include "device.hpp"
#include "module_format.hpp"

namespace zcopy::tvm_plugin {
namespace {

using ProgramHandle = std::unique_ptr<_cl_program, decltype(&clReleaseProgram)>;
using KernelHandle = std::unique_ptr<_cl_kernel, decltype(&clReleaseKernel)>;

KernelHandle build(const Workspace& workspace, const std::string& name, const std::string& source) {
  cl_int code = CL_SUCCESS;
  const char* text = source.c_str();
  const ProgramHandle program(
      clCreateProgramWithSource(workspace.context(), 1, &text, nullptr, &code), clReleaseProgram);
  check_cl(code, "clCreateProgramWithSource");
  cl_device_id device = workspace.device();
  code = clBuildProgram(program.get(), 1, &device, "", nullptr, nullptr);
  if (code != CL_SUCCESS) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program.get(), device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
    std::string log(bytes, '\0');
    clGetProgramBuildInfo(program.get(), device, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
    TVM_FFI_THROW(RuntimeError) << "the kernel '" << name << "' does not build on "
                                << workspace.device_name() << " (" << zcopy_opencl_error_name(code)
                                << "):\n"
                                << log.c_str();
  }
  KernelHandle kernel(clCreateKernel(program.get(), name.c_str(), &code), clReleaseKernel);
  check_cl(code, "clCreateKernel");
  return kernel;
}

// TVM passes every number in 64 bits.
void set_number(cl_kernel kernel, cl_uint index, DLDataType type, ffi::AnyView given) {
  const auto set = [&](auto value) {
    check_cl(clSetKernelArg(kernel, index, sizeof value, &value), "clSetKernelArg");
  };
  if (type.code == kDLFloat && type.bits == 32) return set(given.cast<float>());
  if (type.code == kDLFloat && type.bits == 64) return set(given.cast<double>());
  if (type.code == kDLInt || type.code == kDLUInt || type.code == kDLBool) {
    const auto value = given.cast<int64_t>();
    if (type.bits == 8) return set(static_cast<int8_t>(value));
    if (type.bits == 16) return set(static_cast<int16_t>(value));
    if (type.bits == 32) return set(static_cast<int32_t>(value));
    if (type.bits == 64) return set(value);
  }
  TVM_FFI_THROW(TypeError) << "a kernel cannot take a " << type << " by value; pass a tensor";
}

class Kernel {
 public:
  Kernel(std::string name, std::string source, const Signature& signature)
      : name_(std::move(name)), source_(std::move(source)), arguments_(signature.arguments) {
    for (const std::string& tag : signature.launch_tags) {
      const bool is_local = tag.starts_with("threadIdx.");
      const auto axis = static_cast<cl_uint>(tag.empty() ? -1 : tag.back() - 'x');
      if (axis > 2 || (!is_local && !tag.starts_with("blockIdx."))) {
        TVM_FFI_THROW(ValueError) << "the kernel '" << name_ << "' needs '" << tag
                                  << "', which OpenCL lacks; schedule it without";
      }
      extents_.push_back({axis, is_local});
      dimensions_ = std::max(dimensions_, axis + 1);
    }
  }

  void launch(ffi::PackedArgs given) {
    TVM_FFI_ICHECK_EQ(static_cast<size_t>(given.size()), arguments_.size() + extents_.size());
    std::array<size_t, 3> global{1, 1, 1};
    std::array<size_t, 3> local{1, 1, 1};
    auto next = static_cast<int>(arguments_.size());
    for (const auto [axis, is_local] : extents_) {
      // An empty tensor gives an extent of zero, which OpenCL 1.2 refuses.
      const auto extent = given[next++].cast<int64_t>();
      if (extent <= 0) return;
      global[axis] *= extent;
      if (is_local) local[axis] = extent;
    }

    const Device& device = Device::current();
    const Stream& stream = device.current_stream();
    cl_kernel kernel = built_for(device);
    const Lock lock(state_mutex());
    for (cl_uint i = 0; i < arguments_.size(); ++i) {
      const ffi::AnyView argument = given[static_cast<int>(i)];
      if (arguments_[i].code != kDLOpaqueHandle) {
        set_number(kernel, i, arguments_[i], argument);
        continue;
      }
      Allocation& allocation = Allocation::of(lock, argument.cast<void*>());
      if (&allocation.device != &device) {
        TVM_FFI_THROW(ValueError) << "the tensors of '" << name_
                                  << "' are on different devices; copy them to one";
      }
      check(zcopy_buffer_set_kernel_arg(allocation.for_device(lock, stream), kernel, i));
    }
    const cl_int code = clEnqueueNDRangeKernel(stream.queue(), kernel, dimensions_, nullptr,
                                               global.data(), local.data(), 0, nullptr, nullptr);
    check_cl(code, name_.c_str());
  }

 private:
  struct Extent {
    cl_uint axis;
    bool is_local;
  };

  cl_kernel built_for(const Device& device) {
    const std::scoped_lock lock(build_mutex_);
    auto found = built_.find(&device);
    if (found == built_.end()) {
      found = built_.emplace(&device, build(device.workspace(), name_, source_)).first;
    }
    return found->second.get();
  }

  std::string name_;
  std::string source_;
  std::vector<DLDataType> arguments_;
  std::vector<Extent> extents_;
  cl_uint dimensions_ = 1;
  std::mutex build_mutex_;
  std::map<const Device*, KernelHandle> built_;
};

class OpenClModule final : public ffi::ModuleObj {
 public:
  explicit OpenClModule(ffi::Bytes bytes)
      : bytes_(std::move(bytes)), saved_({bytes_.data(), bytes_.size()}) {}

  const char* kind() const override { return "opencl"; }
  int GetPropertyMask() const override {
    return ffi::Module::kBinarySerializable | ffi::Module::kRunnable;
  }
  ffi::Bytes SaveToBytes() const override { return bytes_; }
  ffi::String InspectSource(const ffi::String& /*format*/) const override { return saved_.source; }

  ffi::Optional<ffi::Function> GetFunction(const ffi::String& name) override {
    const auto found = saved_.kernels.find(name);
    if (found == saved_.kernels.end()) return std::nullopt;
    auto kernel = std::make_shared<Kernel>(name, saved_.source_of(name), found->second);
    return ffi::Function::FromPacked(
        [kernel](ffi::PackedArgs arguments, ffi::Any* /*result*/) { kernel->launch(arguments); });
  }

 private:
  ffi::Bytes bytes_;
  SavedModule saved_;
};

ffi::Module load(ffi::Bytes bytes) {
  return ffi::Module(ffi::make_object<OpenClModule>(std::move(bytes)));
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::reflection::GlobalDef().def("ffi.Module.load_from_bytes.opencl", load);
  // The hook ffi.Module.create.opencl passes a type that the wheel has no usable header for.
  // Without it the code generator returns a module that can only be saved, so that is saved and
  // loaded.
  if (const auto generate = ffi::Function::GetGlobal("target.build.opencl")) {
    const auto generate_and_load = [generate](ffi::AnyView functions, ffi::AnyView target) {
      return load((*generate)(functions, target).cast<ffi::Module>()->SaveToBytes());
    };
    ffi::Function::SetGlobal("target.build.opencl", ffi::Function::FromTyped(generate_and_load),
                             true);
  }
}

}  // namespace zcopy::tvm_plugin
