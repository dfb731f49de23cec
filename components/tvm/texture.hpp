// Tensors in TVM's texture scopes, which kernels for Adreno take as arrays of 2D images.
#pragma once

#include <tvm/ffi/container/shape.h>

#include <array>
#include <compare>
#include <zcopy/zcopy.hpp>

namespace zcopy::tvm_plugin {

inline bool is_texture_scope(std::string_view scope) { return scope.starts_with("global.texture"); }

struct TextureShape {
  // The last axis is one pixel, and the scope says which others make its rows.
  static TextureShape of(::tvm::ffi::ShapeView shape, DLDataType type, const std::string& scope);

  size_t bytes() const { return region[0] * region[1] * region[2] * pixel_bits / 8; }
  auto operator<=>(const TextureShape&) const = default;

  std::array<size_t, 3> region;  // Width, height and the number of images.
  size_t pixel_bits;
};

struct Texture {
  Texture(const Workspace& workspace, const TextureShape& wanted);

  TextureShape shape;
  std::unique_ptr<_cl_mem, decltype(&clReleaseMemObject)> image{nullptr, clReleaseMemObject};
};

// Copies between two whole tensors, and returns false if neither is a texture.
bool copy_texture(const DLTensor& from, const DLTensor& to, const Stream& stream);

}  // namespace zcopy::tvm_plugin
