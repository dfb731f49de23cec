#include <tvm/ffi/function.h>

#include "device.hpp"

namespace zcopy::tvm_plugin {
namespace {

// One side of a copy: host memory, an image, or a place in a buffer.
struct TextureSide {
  TextureSide(const Lock& lock, const DLTensor& tensor, const Stream& stream) {
    if (tensor.device.device_type != kDLOpenCL) {
      host = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    } else if (Allocation& allocation = Allocation::of(lock, tensor.data); allocation.texture) {
      shape = &allocation.texture->shape;
      mem = allocation.image_for_device(lock, stream);
    } else {
      check(zcopy_buffer_mem_offset(allocation.for_device(lock, stream), &mem, &offset));
      offset += tensor.byte_offset;
    }
  }

  void* host = nullptr;
  const TextureShape* shape = nullptr;
  cl_mem mem = nullptr;
  size_t offset = 0;
};

// The arguments are a device's type and index, a type's code and bits, a scope, and then the count
// and address of the extents, and a pixel's bits.
void allocate_scratch_texture(ffi::PackedArgs given, ffi::Any* result) {
  TVM_FFI_ICHECK_EQ(given[5].cast<int>(), 3);
  const auto* extents = static_cast<const int64_t*>(given[6].cast<void*>());
  TextureShape shape{{}, given[7].cast<size_t>()};
  std::copy_n(extents, 3, shape.region.begin());
  *result = static_cast<void*>(Allocation::make(Device::at(given[1].cast<int>()), shape));
}

}  // namespace

TextureShape TextureShape::of(ffi::ShapeView shape, DLDataType type, const std::string& scope) {
  const auto axes = static_cast<int>(shape.size());
  const int first_across = scope == "global.texture"          ? axes - 2
                           : scope == "global.texture-weight" ? 1
                           : scope == "global.texture-nhwc"   ? 2
                                                              : 0;
  if (first_across < 1 || first_across >= axes) {
    TVM_FFI_THROW(ValueError) << "a tensor of " << axes << " axes cannot be in the scope '" << scope
                              << "'; use 'global'";
  }
  TextureShape texture{{1, 1, 1}, static_cast<size_t>(shape[axes - 1]) * type.bits * type.lanes};
  for (int axis = 0; axis < axes - 1; ++axis)
    texture.region[axis >= first_across ? 0 : axis == first_across - 1 ? 1 : 2] *= shape[axis];
  return texture;
}

// Whatever the elements are, TVM's kernels move a pixel as four floats or four halves.
Texture::Texture(const Workspace& workspace, const TextureShape& wanted) : shape(wanted) {
  if (shape.pixel_bits != 128 && shape.pixel_bits != 64) {
    TVM_FFI_THROW(ValueError) << "a texture's last axis has " << shape.pixel_bits
                              << " bits; give it 64 or 128";
  }
  const cl_image_format format{CL_RGBA,
                               cl_channel_type(shape.pixel_bits == 128 ? CL_FLOAT : CL_HALF_FLOAT)};
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY;
  description.image_width = shape.region[0];
  description.image_height = shape.region[1];
  description.image_array_size = shape.region[2];
  cl_int code = CL_SUCCESS;
  image.reset(
      clCreateImage(workspace.context(), CL_MEM_READ_WRITE, &format, &description, nullptr, &code));
  if (code != CL_SUCCESS) {
    TVM_FFI_THROW(RuntimeError) << workspace.device_name() << " cannot make " << shape.region[2]
                                << " images of " << shape.region[0] << " by " << shape.region[1]
                                << " (" << zcopy_opencl_error_name(code)
                                << "); compile the model without textures";
  }
}

bool copy_texture(const DLTensor& from, const DLTensor& to, const Stream& stream) {
  Event done;
  {
    const Lock lock(state_mutex());
    const auto is_texture = [&](const DLTensor& tensor) {
      return tensor.device.device_type == kDLOpenCL && Allocation::of(lock, tensor.data).texture;
    };
    if (!is_texture(from) && !is_texture(to)) return false;
    const TextureSide source(lock, from, stream);
    const TextureSide target(lock, to, stream);
    const TextureShape& shape = source.shape != nullptr ? *source.shape : *target.shape;
    if (shape.bytes() != ffi::GetDataSize(from) || shape.bytes() != ffi::GetDataSize(to) ||
        (target.shape != nullptr && *target.shape != shape)) {
      TVM_FFI_THROW(ValueError) << "a texture is copied only whole, and to a texture of its shape; "
                                   "copy it to a plain tensor first";
    }
    cl_command_queue queue = stream.queue();
    const std::array<size_t, 3> origin{};
    const size_t* start = origin.data();
    const size_t* region = shape.region.data();
    cl_event event = nullptr;
    check_cl(
        source.host != nullptr ? clEnqueueWriteImage(queue, target.mem, CL_FALSE, start, region, 0,
                                                     0, source.host, 0, nullptr, &event)
        : target.host != nullptr ? clEnqueueReadImage(queue, source.mem, CL_FALSE, start, region, 0,
                                                      0, target.host, 0, nullptr, &event)
        : source.shape == nullptr
            ? clEnqueueCopyBufferToImage(queue, source.mem, target.mem, source.offset, start,
                                         region, 0, nullptr, nullptr)
        : target.shape == nullptr
            ? clEnqueueCopyImageToBuffer(queue, source.mem, target.mem, start, region,
                                         target.offset, 0, nullptr, nullptr)
            : clEnqueueCopyImage(queue, source.mem, target.mem, start, start, region, 0, nullptr,
                                 nullptr),
        "a texture's copy");
    done = Event(event);
  }
  done.wait();
  return true;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::Function::SetGlobal("device_api.opencl.alloc_nd",
                           ffi::Function::FromPacked(allocate_scratch_texture), true);
  const auto free = [](ffi::PackedArgs given, ffi::Any* result) {
    Allocation::free(given[3].cast<void*>());
    *result = 0;
  };
  ffi::Function::SetGlobal("device_api.opencl.free_nd", ffi::Function::FromPacked(free), true);
}

}  // namespace zcopy::tvm_plugin
