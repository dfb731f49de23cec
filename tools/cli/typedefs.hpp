// Drivers report a typedef by its own name. A small kernel finds what the compiler takes it for.
#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "common/opencl.hpp"
#include "common/text.hpp"

namespace zcopy::cli {

// The built-in type's name, such as "float4", or "" if it is no number.
inline std::string behind_typedef(const Workspace& workspace, const std::string& source,
                                  const std::string& options, const std::string& name) {
  // vec_step is 4 for three elements too, so the kernel looks whether a fourth one counts. Half of
  // minus one is zero if signed, has no sign bit if unsigned, and keeps that bit as a float.
  const std::string probe = "#define ZCOPY_T " + name + R"(
    kernel void zcopy_probe(global uint* zcopy_facts, global ZCOPY_T* zcopy_value) {
      zcopy_facts[0] = sizeof(ZCOPY_T) / vec_step(ZCOPY_T);
      zcopy_facts[1] = vec_step(ZCOPY_T);
      if (vec_step(ZCOPY_T) == 4) {
        ((global uchar*)zcopy_value)[sizeof(ZCOPY_T) - 1] = 0x40;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        if (!any(*zcopy_value != (ZCOPY_T)(0))) zcopy_facts[1] = 3;
      }
      *zcopy_value = (ZCOPY_T)(-1) / (ZCOPY_T)(2);
    })";
  const cl::Context context = tools::context_of(workspace);
  const cl::Program program(context, source + probe);
  cl_device_id device = workspace.device();
  if (clBuildProgram(program(), 1, &device, options.c_str(), nullptr, nullptr) != CL_SUCCESS)
    return "";

  std::array<cl_uint, 2> facts{};
  std::array<uint8_t, 128> value{};
  const cl::Buffer facts_on_device(context, CL_MEM_WRITE_ONLY, sizeof facts);
  const cl::Buffer value_on_device(context, CL_MEM_COPY_HOST_PTR, value.size(), value.data());
  cl::Kernel kernel(program, "zcopy_probe");
  kernel.setArg(0, facts_on_device);
  kernel.setArg(1, value_on_device);
  const cl::CommandQueue queue(workspace.queue(), true);
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, {1});
  queue.enqueueReadBuffer(facts_on_device, CL_TRUE, 0, sizeof facts, facts.data());
  queue.enqueueReadBuffer(value_on_device, CL_TRUE, 0, value.size(), value.data());

  // For each size: signed, unsigned and floating.
  static const std::map<cl_uint, std::array<const char*, 3>> scalars{
      {1, {"char", "uchar", ""}},
      {2, {"short", "ushort", "half"}},
      {4, {"int", "uint", "float"}},
      {8, {"long", "ulong", "double"}}};
  const auto [bytes, width] = facts;
  if (!scalars.contains(bytes)) return "";
  const uint8_t top = value[bytes - 1];
  return tools::text(scalars.at(bytes)[top == 0     ? 0
                                       : top < 0x80 ? 1
                                                    : 2],
                     width > 1 ? std::to_string(width) : "");
}

}  // namespace zcopy::cli
