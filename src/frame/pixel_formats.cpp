#include "frame/pixel_formats.hpp"

namespace zcopy::core {
namespace {

constexpr PlaneKind kLuma{1, 1, 1, {CL_R, CL_UNORM_INT8}};
constexpr PlaneKind kChroma{1, 2, 2, {CL_R, CL_UNORM_INT8}};
constexpr PlaneKind kChromaPairs{2, 2, 2, {CL_RG, CL_UNORM_INT8}};

// In the order of zcopy_pixel_format. A new format needs a line here, and no other code.
constexpr std::array kPixelKinds{
    PixelKind{"other", {}},
    PixelKind{"grey", {kLuma}},
    PixelKind{"NV12", {kLuma, kChromaPairs}},
    PixelKind{"NV21", {kLuma, kChromaPairs}},
    PixelKind{"I420", {kLuma, kChroma, kChroma}},
    PixelKind{"YUYV", {PlaneKind{4, 2, 1, {CL_RGBA, CL_UNORM_INT8}}}},
    PixelKind{"P010",
              {PlaneKind{2, 1, 1, {CL_R, CL_UNORM_INT16}}, {4, 2, 2, {CL_RG, CL_UNORM_INT16}}}},
    PixelKind{"RGB", {PlaneKind{3}}},
    PixelKind{"BGR", {PlaneKind{3}}},
    PixelKind{"RGBA", {PlaneKind{4, 1, 1, {CL_RGBA, CL_UNORM_INT8}}}},
    PixelKind{"BGRA", {PlaneKind{4, 1, 1, {CL_BGRA, CL_UNORM_INT8}}}}};

}  // namespace

const PixelKind* find_pixel_kind(zcopy_pixel_format format) {
  return format < kPixelKinds.size() ? &kPixelKinds[format] : nullptr;
}

const char* name_of_pixels(zcopy_pixel_format format) {
  const PixelKind* kind = find_pixel_kind(format);
  return kind != nullptr ? kind->name : "unknown";
}

}  // namespace zcopy::core
