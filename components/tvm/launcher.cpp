// TVM's OpenCL module: it builds each kernel at its first use on a device, and launches it.
#include <tvm/ffi/cast.h>
#include <tvm/ffi/extra/module.h>

#include <array>
#include <sstream>

#include "module_format.hpp"
#include "program.hpp"

namespace zcopy::tvm_plugin {
namespace {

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
    // Only the source says which pointers are images.
    const size_t first = std::min(source_.rfind("void " + name_ + '('), source_.size());
    std::istringstream parameters(source_.substr(first, source_.find(')', first) - first));
    for (std::string one; std::getline(parameters, one, ',');)
      is_image_.push_back(one.find("image2d_array_t ") != std::string::npos);
    is_image_.resize(arguments_.size());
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
    const std::shared_ptr<Program> program = built_for(device);
    cl_kernel kernel = program->kernel();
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
      if (is_image_[i]) {
        if (!allocation.texture) {
          TVM_FFI_THROW(ValueError)
              << "'" << name_ << "' takes a texture; make the tensor in the "
              << "scope that the model's parameter has, and pass it to set_input";
        }
        cl_mem image = allocation.image_for_device(lock, stream);
        check_cl(clSetKernelArg(kernel, i, sizeof(cl_mem), &image), "clSetKernelArg");
      } else {
        check(zcopy_buffer_set_kernel_arg(allocation.for_device(lock, stream), kernel, i));
      }
    }
    const cl_int code = clEnqueueNDRangeKernel(stream.queue(), kernel, dimensions_, nullptr,
                                               global.data(), local.data(), 0, nullptr, nullptr);
    check_cl(code, name_.c_str());
  }

  std::shared_ptr<Program> built_for(const Device& device) {
    const std::scoped_lock lock(build_mutex_);
    std::shared_ptr<Program>& program = built_[&device];
    if (!program)
      program =
          std::make_shared<Program>(device.workspace(), name_, Program::From::kSource, source_);
    return program;
  }

  void use(const Device& device, std::shared_ptr<Program> program) {
    const std::scoped_lock lock(build_mutex_);
    built_[&device] = std::move(program);
  }

 private:
  struct Extent {
    cl_uint axis;
    bool is_local;
  };

  std::string name_;
  std::string source_;
  std::vector<DLDataType> arguments_;
  std::vector<bool> is_image_;
  std::vector<Extent> extents_;
  cl_uint dimensions_ = 1;
  std::mutex build_mutex_;
  std::map<const Device*, std::shared_ptr<Program>> built_;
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
    const auto self = ffi::GetRef<ffi::Module>(this);
    if (name == "opencl.GetPreCompiledPrograms")
      return ffi::Function::FromTyped([this, self] { return binaries(); });
    if (name == "opencl.SetPreCompiledPrograms")
      return ffi::Function::FromTyped(
          [this, self](const std::string& bytes) { use_binaries(bytes); });
    if (!saved_.kernels.contains(name)) return std::nullopt;
    return ffi::Function::FromPacked(
        [kernel = kernel_named(name)](ffi::PackedArgs arguments, ffi::Any* /*result*/) {
          kernel->launch(arguments);
        });
  }

 private:
  std::shared_ptr<Kernel> kernel_named(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Kernel>& kernel = kernels_[name];
    if (!kernel)
      kernel = std::make_shared<Kernel>(name, saved_.source_of(name), saved_.kernels.at(name));
    return kernel;
  }

  // A count, and then each kernel's name and binary, each after its length.
  ffi::Bytes binaries() {
    const auto number = [](uint64_t value) {
      return std::string(reinterpret_cast<const char*>(&value), sizeof value);
    };
    std::string bytes = number(saved_.kernels.size());
    for (const auto& [name, signature] : saved_.kernels) {
      for (const std::string& part :
           {name, kernel_named(name)->built_for(Device::current())->binary()})
        bytes += number(part.size()) + part;
    }
    return bytes;
  }

  // It takes all or none.
  void use_binaries(const std::string& bytes) {
    const Device& device = Device::current();
    SavedBytes saved(bytes, "the program binaries are cut short or damaged; save them again");
    std::map<std::string, std::shared_ptr<Program>> programs;
    for (auto count = saved.value<uint64_t>(); count > 0; --count) {
      const std::string name = saved.text();
      if (!saved_.kernels.contains(name))
        TVM_FFI_THROW(ValueError) << "the program binaries are of another model; save them again";
      programs[name] =
          std::make_shared<Program>(device.workspace(), name, Program::From::kBinary, saved.text());
    }
    for (const auto& [name, program] : programs) kernel_named(name)->use(device, program);
  }

  ffi::Bytes bytes_;
  SavedModule saved_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Kernel>> kernels_;
};

ffi::Module load(ffi::Bytes bytes) {
  return ffi::Module(ffi::make_object<OpenClModule>(std::move(bytes)));
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::Function::SetGlobal("ffi.Module.load_from_bytes.opencl", ffi::Function::FromTyped(load),
                           true);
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
