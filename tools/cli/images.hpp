// The OpenCL image that a .npy array stands for.
#pragma once

#include <map>

#include "common/opencl.hpp"
#include "common/text.hpp"
#include "npy/header.hpp"

namespace zcopy::cli {

// Whether kernels read integers of 8 and 16 bits as floats up to 1. `stated` is --integer-images.
inline bool normalizes_integers(const std::string& stated, const std::string& source) {
  if (!stated.empty()) return stated == "normalized";
  const auto calls = [&](const char* name) { return source.find(name) != std::string::npos; };
  const bool takes_floats = calls("_imagef") || calls("_imageh");
  if (takes_floats == (calls("_imagei") || calls("_imageui"))) {
    tools::refuse(
        "the source does not show whether its images of integers hold floats; say so with "
        "--integer-images normalized or --integer-images raw");
  }
  return takes_floats;
}

inline zcopy_image_layout image_layout(const std::string& path, const npy::Header& header,
                                       const std::string& stated, const std::string& source) {
  // Raw, and normalized.
  static const std::map<std::string_view, std::pair<cl_channel_type, cl_channel_type>> types{
      {"int8", {CL_SIGNED_INT8, CL_SNORM_INT8}},
      {"uint8", {CL_UNSIGNED_INT8, CL_UNORM_INT8}},
      {"int16", {CL_SIGNED_INT16, CL_SNORM_INT16}},
      {"uint16", {CL_UNSIGNED_INT16, CL_UNORM_INT16}},
      {"int32", {CL_SIGNED_INT32, 0}},
      {"uint32", {CL_UNSIGNED_INT32, 0}},
      {"float16", {CL_HALF_FLOAT, 0}},
      {"float32", {CL_FLOAT, 0}}};
  static const std::map<size_t, cl_channel_order> orders{{1, CL_R}, {2, CL_RG}, {4, CL_RGBA}};
  const std::vector<size_t>& shape = header.shape;
  const size_t channels = shape.size() == 2 ? 1 : shape.size() == 3 ? shape[2] : 0;
  if (!types.contains(header.type->name) || !orders.contains(channels)) {
    tools::refuse(path, " is ", header.description(),
                  ", which no image can hold; give rows, columns "
                  "and 1, 2 or 4 channels, of float32, float16 or integers of up to 32 bits");
  }
  const auto [raw, normalized] = types.at(header.type->name);
  const cl_channel_type type =
      normalized != 0 && normalizes_integers(stated, source) ? normalized : raw;
  return {sizeof(zcopy_image_layout), {orders.at(channels), type}, shape[1], shape[0], 0, 0};
}

}  // namespace zcopy::cli
