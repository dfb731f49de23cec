#include "watch/memory.hpp"

#include <pthread.h>

#include <map>

#include "watch/tool.hpp"

namespace zcopy::watch {
namespace {

constexpr cl_mem_flags kDeviceAccess = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
constexpr cl_mem_flags kHostPointer =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
constexpr cl_mem_flags kHostAccess =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kKnownFlags =
    kDeviceAccess | kHostPointer | kHostAccess | CL_MEM_KERNEL_READ_AND_WRITE;

struct Held {
  std::shared_ptr<Memory> memory;
  size_t references = 1;
};

struct Registry {
  Mutex mutex;
  std::map<cl_mem, Held> objects;
  std::map<size_t, std::shared_ptr<Memory>> shared;  // By first address.
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

// The keys of cl_khr_external_memory's handles, from an opaque descriptor to Android's buffers.
bool names_a_handle(const cl_mem_properties* properties) {
  constexpr cl_mem_properties kDeviceList = 0x2051, kFirstHandle = 0x2060, kLastHandle = 0x2070;
  for (const auto* key = properties; key != nullptr && *key != 0; key += 2) {
    if (*key == kDeviceList || (*key >= kFirstHandle && *key <= kLastHandle)) return true;
  }
  return false;
}

void lay_out(Memory& memory, const cl_image_desc& desc) {
  const cl_mem_object_type type = desc.image_type;
  const bool is_1d_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
  const bool has_slices = type == CL_MEM_OBJECT_IMAGE3D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  ImageLayout layout{info<size_t>(next.clGetImageInfo, memory.mem, CL_IMAGE_ELEMENT_SIZE),
                     desc.image_row_pitch,
                     0,
                     is_1d_array,
                     {desc.image_width, 1, 1}};
  if (has_slices || type == CL_MEM_OBJECT_IMAGE2D) layout.size[1] = desc.image_height;
  if (has_slices)
    layout.size[2] = type == CL_MEM_OBJECT_IMAGE3D ? desc.image_depth : desc.image_array_size;
  if (layout.row_pitch == 0) layout.row_pitch = layout.pixel_bytes * layout.size[0];
  if (has_slices || is_1d_array) {
    layout.slice_pitch =
        desc.image_slice_pitch != 0 ? desc.image_slice_pitch : layout.row_pitch * layout.size[1];
  }
  if (is_1d_array) layout.size[1] = desc.image_array_size;
  if (memory.parent && memory.parent->image) layout = *memory.parent->image;
  memory.bytes = layout.slice_pitch == 0 ? layout.row_pitch * layout.size[1]
                                         : layout.slice_pitch * layout.size[is_1d_array ? 1 : 2];
  // Commands on a mipmap have coordinates of their own.
  memory.is_imported |= desc.num_mip_levels > 1;
  if (desc.num_mip_levels <= 1) memory.image = layout;
}

// `complete` adds what may be read only once the driver has accepted the arguments.
cl_mem create_memory(const char* call, Memory wanted, const std::function<cl_mem()>& create,
                     const std::function<void(Memory&)>& complete = nullptr) {
  const auto memory = std::make_shared<Memory>(std::move(wanted));
  tool->create(call, memory, [&] {
    if ((memory->mem = create()) == nullptr) return false;
    if (complete) complete(*memory);
    if (const auto& parent = memory->parent) {
      for (const cl_mem_flags group : {kDeviceAccess, kHostPointer, kHostAccess}) {
        if ((memory->flags & group) == 0) memory->flags |= parent->flags & group;
      }
      memory->context = parent->context;
      memory->origin += parent->origin;
    }
    // Vendors' flags change what a host pointer means.
    memory->is_imported |= (memory->flags & ~kKnownFlags) != 0;
    const Lock lock(registry().mutex);
    registry().objects[memory->mem] = {memory};
    return true;
  });
  return memory->mem;
}

Memory wanted(const char* type, cl_context context, cl_mem_flags flags, size_t bytes, void* host,
              const cl_mem_properties* properties = nullptr) {
  return {.type = type,
          .context = context,
          .bytes = bytes,
          .flags = flags,
          .host = static_cast<char*>(host),
          .is_imported = names_a_handle(properties)};
}

cl_mem create_image(const char* call, Memory image, const cl_image_desc* desc,
                    const std::function<cl_mem()>& create) {
  return create_memory(call, std::move(image), create, [&](Memory& made) {
    made.parent = memory_of(desc->buffer);
    lay_out(made, *desc);
  });
}

void install_creation(cl_icd_dispatch& table) {
  table.clCreateBuffer = [](auto context, auto flags, size_t bytes, void* host, cl_int* code) {
    return create_memory("clCreateBuffer", wanted("buffer", context, flags, bytes, host),
                         [&] { return next.clCreateBuffer(context, flags, bytes, host, code); });
  };
  table.clCreateBufferWithProperties = [](auto context, auto list, auto flags, size_t bytes,
                                          void* host, cl_int* code) {
    return create_memory(
        "clCreateBufferWithProperties", wanted("buffer", context, flags, bytes, host, list),
        [&] { return next.clCreateBufferWithProperties(context, list, flags, bytes, host, code); });
  };
  table.clCreateSubBuffer = [](cl_mem parent, auto flags, auto type, const void* part,
                               cl_int* code) {
    return create_memory(
        "clCreateSubBuffer", wanted("sub-buffer", nullptr, flags, 0, nullptr),
        [&] { return next.clCreateSubBuffer(parent, flags, type, part, code); },
        [&](Memory& made) {
          made.parent = memory_of(parent);
          made.origin = static_cast<const cl_buffer_region*>(part)->origin;
          made.bytes = static_cast<const cl_buffer_region*>(part)->size;
        });
  };
  table.clCreateImage = [](auto context, auto flags, auto format, auto desc, void* host,
                           cl_int* code) {
    return create_image("clCreateImage", wanted("image", context, flags, 0, host), desc, [&] {
      return next.clCreateImage(context, flags, format, desc, host, code);
    });
  };
  table.clCreateImageWithProperties = [](auto context, auto list, auto flags, auto format,
                                         auto desc, void* host, cl_int* code) {
    return create_image(
        "clCreateImageWithProperties", wanted("image", context, flags, 0, host, list), desc, [&] {
          return next.clCreateImageWithProperties(context, list, flags, format, desc, host, code);
        });
  };
  table.clCreateImage2D = [](auto context, auto flags, auto format, size_t width, size_t height,
                             size_t pitch, void* host, cl_int* code) {
    const cl_image_desc desc{CL_MEM_OBJECT_IMAGE2D, width, height, 1, 0, pitch, 0, 0, 0, {}};
    return create_image("clCreateImage2D", wanted("image", context, flags, 0, host), &desc, [&] {
      return next.clCreateImage2D(context, flags, format, width, height, pitch, host, code);
    });
  };
  table.clCreateImage3D = [](auto context, auto flags, auto format, size_t width, size_t height,
                             size_t depth, size_t pitch, size_t slice, void* host, cl_int* code) {
    const cl_image_desc desc{
        CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, pitch, slice, 0, 0, {}};
    return create_image("clCreateImage3D", wanted("image", context, flags, 0, host), &desc, [&] {
      return next.clCreateImage3D(context, flags, format, width, height, depth, pitch, slice, host,
                                  code);
    });
  };
  table.clSVMAlloc = [](auto context, auto flags, size_t bytes, auto alignment) {
    return allocate_shared("clSVMAlloc", wanted("SVM", context, flags, bytes, nullptr),
                           [&] { return next.clSVMAlloc(context, flags, bytes, alignment); });
  };
}

cl_int release_memory(cl_mem mem) {
  std::shared_ptr<Memory> last;
  {
    const Lock lock(registry().mutex);
    const auto found = registry().objects.find(mem);
    if (found != registry().objects.end() && --found->second.references == 0)
      last = registry().objects.extract(found).mapped().memory;
  }
  if (last) tool->destroy("clReleaseMemObject", *last, /*waits=*/true);
  return next.clReleaseMemObject(mem);
}

}  // namespace

Rows ImageLayout::rows(const size_t* origin, const size_t* region) const {
  const size_t y_pitch = rows_are_slices ? slice_pitch : row_pitch;
  return {origin[0] * pixel_bytes + origin[1] * y_pitch + origin[2] * slice_pitch,
          region[0] * pixel_bytes,
          region[1],
          region[2],
          y_pitch,
          slice_pitch};
}

Spans Memory::whole() const {
  constexpr std::array<size_t, 3> kCorner{};
  return image ? pixels(kCorner.data(), image->size.data()) : Spans(origin, bytes);
}

Spans Memory::part(size_t offset, size_t count) const {
  if (image || offset > bytes || count > bytes - offset) return {};
  return {origin + offset, count};
}

Spans Memory::pixels(const size_t* corner, const size_t* region) const {
  if (!image || corner == nullptr || region == nullptr) return {};
  for (size_t i = 0; i < 3; ++i) {
    if (corner[i] > image->size[i] || region[i] > image->size[i] - corner[i]) return {};
  }
  return Spans(image->rows(corner, region)).shifted(origin);
}

Spans Memory::rectangle(const size_t* corner, const size_t* region, size_t row_pitch,
                        size_t slice_pitch) const {
  if (corner == nullptr || region == nullptr) return {};
  if (region[1] > bytes || region[2] > bytes || region[1] * region[2] > bytes) return {};
  Rows rows = rect_rows(corner, region, row_pitch, slice_pitch);
  rows.first += origin;
  Spans spans(rows);
  const Span hull = spans.hull();
  if (!whole().covers({hull.begin, hull.bytes()})) return {};
  return spans;
}

std::shared_ptr<Memory> find_memory(cl_mem mem) {
  const Lock lock(registry().mutex);
  const auto found = registry().objects.find(mem);
  return found != registry().objects.end() ? found->second.memory : nullptr;
}

std::shared_ptr<Memory> memory_of(cl_mem mem) {
  if (auto known = find_memory(mem); known || mem == nullptr) return known;
  const auto query = [&](auto... rest) { return next.clGetMemObjectInfo(mem, rest...); };
  return std::make_shared<Memory>(Memory{.type = "imported object",
                                         .context = info<cl_context>(query, CL_MEM_CONTEXT),
                                         .bytes = info<size_t>(query, CL_MEM_SIZE),
                                         .flags = info<cl_mem_flags>(query, CL_MEM_FLAGS),
                                         .mem = mem,
                                         .is_imported = true});
}

std::shared_ptr<Memory> memory_at(const void* address) {
  const Lock lock(registry().mutex);
  const auto after = registry().shared.upper_bound(address_of(address));
  if (after == registry().shared.begin()) return nullptr;
  const auto& [begin, memory] = *std::prev(after);
  return address_of(address) - begin < memory->bytes ? memory : nullptr;
}

void* allocate_shared(const char* call, Memory memory, const std::function<void*()>& allocate) {
  const auto made = std::make_shared<Memory>(std::move(memory));
  tool->create(call, made, [&] {
    if ((made->pointer = static_cast<char*>(allocate())) == nullptr) return false;
    const Lock lock(registry().mutex);
    registry().shared[address_of(made->pointer)] = made;
    return true;
  });
  return made->pointer;
}

std::shared_ptr<Memory> forget_shared(const void* address) {
  const Lock lock(registry().mutex);
  const auto entry = registry().shared.extract(address_of(address));
  return entry ? entry.mapped() : nullptr;
}

void install_memory_hooks(cl_icd_dispatch& table) {
  pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                 [] { registry().mutex.unlock(); });
  install_creation(table);
  table.clRetainMemObject = [](cl_mem mem) {
    const cl_int code = next.clRetainMemObject(mem);
    const Lock lock(registry().mutex);
    const auto found = registry().objects.find(mem);
    if (code == CL_SUCCESS && found != registry().objects.end()) ++found->second.references;
    return code;
  };
  table.clReleaseMemObject = release_memory;
  table.clSVMFree = [](cl_context context, void* address) {
    if (const auto memory = forget_shared(address))
      tool->destroy("clSVMFree", *memory, /*waits=*/false);
    next.clSVMFree(context, address);
  };
}

}  // namespace zcopy::watch
