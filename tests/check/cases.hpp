// What the checker's small OpenCL programs share.
#pragma once

#include <functional>
#include <map>

// The C++ bindings keep to OpenCL 1.2, and SVM needs more.
#define CL_TARGET_OPENCL_VERSION 300
#include "common/opencl.hpp"

constexpr size_t kCount = 8192;
constexpr size_t kBytes = kCount * sizeof(int);
constexpr const char* kSource = R"(
kernel void add(global int* in, global int* out) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }
kernel void wide(global const long* in, global int* out) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }
kernel void cast(global const int* in, global int* out) {
  ((global int8*)out)[get_global_id(0)] = ((global const int8*)in)[get_global_id(0)];
}
kernel void shift(global const int* in, global int* out) {
  out[(int)get_global_id(0) + in[0]] = 1;
}
kernel void sum(global const int* in, global int* out) { out[get_global_id(0)] += in[get_global_id(0)] + 1; }
kernel void gather(global const int* in, global int* out) { out[get_global_id(0)] = in[(long)in[0] << 20]; }
kernel void paint(write_only image2d_t out) {
  write_imagei(out, (int2)(get_global_id(0), get_global_id(1)), (int4)(1));
}
kernel void look(read_only image2d_t in, global int* out) {
  out[get_global_id(0)] = read_imagei(in, (int2)(get_global_id(0), 3)).x;
})";

// Each returns whether its result was right.
using CaseTable = std::map<std::string, std::function<bool(bool faulty)>>;
#define CASE(Class, name)                                   \
  {                                                         \
#name, [](bool faulty) { return Class(faulty).name(); } \
  }

CaseTable device_cases();
CaseTable harmless_cases();
CaseTable kernel_cases();
CaseTable memory_cases();
CaseTable process_cases();
CaseTable runtime_cases();

class CaseSetup {
 public:
  explicit CaseSetup(bool faulty) : faulty_(faulty) { program_.build(); }

 protected:
  cl::Buffer wrap(zcopy::HostVector<int>& array, cl_mem_flags access = CL_MEM_READ_WRITE) const {
    return {context_, access | CL_MEM_USE_HOST_PTR, kBytes, array.data()};
  }
  cl::Program built(const std::string& source, const char* options = "") const {
    cl::Program program(context_, source);
    program.build(options);
    return program;
  }
  cl::Buffer plain() const { return {context_, CL_MEM_READ_WRITE, kBytes}; }
  cl::Buffer filled(int value, cl_mem_flags access = CL_MEM_READ_WRITE) const {
    std::vector<int> values(kCount, value);
    return {context_, access | CL_MEM_COPY_HOST_PTR, kBytes, values.data()};
  }
  static cl::Buffer sub_buffer(cl::Buffer& whole, size_t origin) {
    const cl_buffer_region region{origin, kBytes - origin};
    return whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  }
  int* map(const cl::Buffer& buffer, cl_map_flags flags) const {
    return static_cast<int*>(queue_.enqueueMapBuffer(buffer, CL_TRUE, flags, 0, kBytes));
  }
  void unmap(const cl::Memory& object, void* mapped) const {
    queue_.enqueueUnmapMemObject(object, mapped);
    queue_.finish();
  }
  cl::Kernel bound(const char* name, const cl::Buffer& in, const cl::Buffer& out) const {
    cl::Kernel kernel(program_, name);
    kernel.setArg(0, in);
    kernel.setArg(1, out);
    return kernel;
  }
  void launch(const char* name, const cl::Buffer& in, const cl::Buffer& out, size_t items) const {
    queue_.enqueueNDRangeKernel(bound(name, in, out), cl::NullRange, items);
    queue_.finish();
  }
  void add(const cl::Buffer& in, const cl::Buffer& out) const { launch("add", in, out, kCount); }
  int fetch(const cl::Buffer& buffer) const {
    int value = -1;
    queue_.enqueueReadBuffer(buffer, CL_TRUE, 9 * sizeof(int), sizeof(int), &value);
    return value;
  }

  bool faulty_;
  zcopy::HostVector<int> x_ = zcopy::HostVector<int>(kCount);
  zcopy::HostVector<int> y_ = zcopy::HostVector<int>(kCount);
  cl::Context context_{cl::Device(zcopy::select_device(), true)};
  cl::CommandQueue queue_{context_};
  cl::Program program_{context_, kSource};
};
