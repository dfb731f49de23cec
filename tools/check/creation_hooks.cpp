// Creating buffers and images. Those with host memory get a mirror.
#include "check/copying_drivers.hpp"
#include "check/layer.hpp"
#include "check/loans.hpp"
#include "check/svm.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

constexpr cl_mem_flags kDeviceAccess = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
constexpr cl_mem_flags kHostPointer =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
constexpr cl_mem_flags kHostAccess =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kKnownFlags =
    kDeviceAccess | kHostPointer | kHostAccess | CL_MEM_KERNEL_READ_AND_WRITE;

using Create = std::function<cl_mem(cl_mem_flags, void* host, cl_int* code)>;

// Mirrors over the program's memory, by first address. Guarded by State::mutex.
auto& wraps_by_address = *new std::multimap<size_t, std::weak_ptr<Family>>;
size_t longest_wrapped = 0;

std::shared_ptr<Object> make_object(const char* type, size_t bytes, cl_mem_flags flags,
                                    const std::shared_ptr<Object>& parent = nullptr) {
  for (const cl_mem_flags group : {kDeviceAccess, kHostPointer, kHostAccess}) {
    if (parent && (flags & group) == 0) flags |= parent->flags() & group;
  }
  auto object = std::make_shared<Object>();
  object->subject.reset(
      new Subject{type, bytes, flags, Stack::here(), parent ? parent->subject : nullptr});
  object->family = parent ? parent->family : std::make_shared<Family>();
  object->parent = parent;
  object->origin = parent ? parent->origin : 0;
  return object;
}

cl_mem track(cl_mem mem, const std::shared_ptr<Object>& object) {
  if (mem == nullptr) return nullptr;
  count(Seen::kObject);
  const Lock lock(state().mutex);
  Family& family = *object->family;
  object->mem = mem;
  ++family.live_objects;
  // Vendor flags change what a host pointer means.
  family.is_foreign |= (object->flags() & ~kKnownFlags) != 0 ||
                       ((object->flags() & CL_MEM_USE_HOST_PTR) != 0 && !family.mirror);
  if (!object->parent && (object->flags() & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) == 0)
    family.set_unwritten(object->whole());
  state().objects[mem] = object;
  return mem;
}

void check_overlap(const Object& object) {
  Mirror& mirror = *object.family->mirror;
  const Spans addresses = mirror.addresses(mirror.extent());
  const Span hull = addresses.hull();
  const Lock lock(state().mutex);
  auto entry = wraps_by_address.lower_bound(hull.begin - std::min(hull.begin, longest_wrapped));
  while (entry != wraps_by_address.end() && entry->first < hull.end) {
    const auto other = entry->second.lock();
    if (!other || other->live_objects == 0) {
      entry = wraps_by_address.erase(entry);
      continue;
    }
    ++entry;
    const Spans shared = other->mirror->addresses(other->mirror->extent()) & addresses;
    if (shared.empty()) continue;
    // Only commands on such objects are undefined, so the finding waits for one.
    other->overlaps.emplace_back(object.family, object.subject);
    // Each would take the other's transfers for the host's writes.
    other->mirror->stop_watching();
    if (other->is_retired) continue;
    report(Kind::kSharedHostBytes, *object.subject, {},
           tools::text(shared.bytes(), " of its host bytes already belong to another live object"));
    object.family->overlaps.emplace_back(other, object.subject);
    mirror.stop_watching();
  }
  wraps_by_address.emplace(hull.begin, object.family);
  longest_wrapped = std::max(longest_wrapped, hull.bytes());
}

// For host memory that the driver is about to take or to copy.
void offer_to_driver(const void* host, size_t bytes, cl_mem_flags flags) {
  if (host == nullptr) return;
  const Lock lock(state().mutex);
  if (const auto svm = state().find_svm(host)) {
    svm->family->is_foreign |= (flags & CL_MEM_USE_HOST_PTR) != 0;
    free_svm_of_traps();
  }
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) show_targets({address_of(host), bytes});
}

void make_foreign(cl_mem mem) {
  const Lock lock(state().mutex);
  if (const auto object = state().find(mem)) object->family->is_foreign = true;
}

// The driver is left to refuse bad combinations.
bool wants_mirror(cl_mem_flags flags, const void* host) {
  if ((flags & ~(kDeviceAccess | kHostPointer | kHostAccess)) != 0) return false;
  const cl_mem_flags kind = flags & kHostPointer;
  if (kind == CL_MEM_ALLOC_HOST_PTR) return host == nullptr;
  if (host == nullptr) return false;
  const Lock lock(state().mutex);
  return kind == CL_MEM_USE_HOST_PTR ? !state().find_svm(host)
                                     : kind == (CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
}

// The driver's object wraps the mirror's device copy.
cl_mem create_mirrored(const std::shared_ptr<Object>& object, void* host, size_t capacity,
                       const Create& create, cl_int* code) {
  Family& family = *object->family;
  family.is_wrapped = (object->flags() & CL_MEM_USE_HOST_PTR) != 0;
  auto* contents = static_cast<char*>(host);
  // Wrapping stale memory again is reported as an overlap, not as a read.
  if (family.is_wrapped) clear_traps(object->whole().shifted(address_of(host)));
  try {
    family.mirror = std::make_shared<Mirror>(family.is_wrapped ? contents : nullptr, contents,
                                             object->whole(), capacity);
  } catch (const std::bad_alloc&) {
    return tools::refuse_call(CL_OUT_OF_HOST_MEMORY, code);
  }
  cl_mem mem = create((object->flags() & kDeviceAccess) | CL_MEM_USE_HOST_PTR,
                      family.mirror->device(), code);
  if (mem == nullptr) return nullptr;
  family.mirror->shows_device =
      works_in_place(info<cl_context>(next.clGetMemObjectInfo, mem, CL_MEM_CONTEXT));
  using Keeper = std::shared_ptr<Mirror>;
  next.clSetMemObjectDestructorCallback(
      mem, [](cl_mem, void* keeper) { delete static_cast<Keeper*>(keeper); },
      new Keeper(family.mirror));
  track(mem, object);
  if (family.is_wrapped) check_overlap(*object);
  return mem;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                     cl_int* code) {
  const auto object = make_object("buffer", bytes, flags);
  offer_to_driver(host, bytes, flags);
  const Create create = [&](cl_mem_flags real_flags, void* real_host, cl_int* real_code) {
    return next.clCreateBuffer(context, real_flags, bytes, real_host, real_code);
  };
  // A trial without host memory shows that the size is sound before any byte is read.
  cl_mem trial =
      wants_mirror(flags, host) ? create(flags & ~kHostPointer, nullptr, nullptr) : nullptr;
  if (trial == nullptr) return track(create(flags, host, code), object);
  next.clReleaseMemObject(trial);
  return create_mirrored(object, host, bytes, create, code);
}

cl_mem_flags flags_for_child(const Object& parent, cl_mem_flags flags) {
  const bool allowed = (parent.flags() & kHostAccess) == 0 ||
                       (flags & kHostAccess & ~parent.flags() & ~CL_MEM_HOST_NO_ACCESS) == 0;
  if (!parent.family->mirror) return flags;
  // Every host access flag at once makes the driver refuse, as it should.
  return allowed ? flags & ~kHostAccess : flags | kHostAccess;
}

cl_mem create_sub_buffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* info, cl_int* code) {
  const auto parent = find_object(buffer);
  cl_mem mem = next.clCreateSubBuffer(buffer, parent ? flags_for_child(*parent, flags) : flags,
                                      type, info, code);
  if (mem == nullptr || !parent) return mem;
  const auto& region = *static_cast<const cl_buffer_region*>(info);
  const auto object = make_object("sub-buffer", region.size, flags, parent);
  object->origin += region.origin;
  return track(mem, object);
}

std::shared_ptr<Object> make_image(cl_mem sample, cl_mem_flags flags, const cl_image_desc& desc,
                                   const std::shared_ptr<Object>& parent) {
  const cl_mem_object_type type = desc.image_type;
  const bool is_1d_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
  const bool has_slices = type == CL_MEM_OBJECT_IMAGE3D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  ImageLayout layout{0, desc.image_row_pitch, 0, is_1d_array, {desc.image_width, 1, 1}};
  next.clGetImageInfo(sample, CL_IMAGE_ELEMENT_SIZE, sizeof(size_t), &layout.pixel_bytes, nullptr);
  if (has_slices || type == CL_MEM_OBJECT_IMAGE2D) layout.size[1] = desc.image_height;
  if (has_slices)
    layout.size[2] = type == CL_MEM_OBJECT_IMAGE3D ? desc.image_depth : desc.image_array_size;
  if (layout.row_pitch == 0) layout.row_pitch = layout.pixel_bytes * layout.size[0];
  if (has_slices || is_1d_array) {
    layout.slice_pitch =
        desc.image_slice_pitch != 0 ? desc.image_slice_pitch : layout.row_pitch * layout.size[1];
  }
  if (is_1d_array) layout.size[1] = desc.image_array_size;
  if (parent && parent->image) layout = *parent->image;
  layout.format = info<cl_image_format>(next.clGetImageInfo, sample, CL_IMAGE_FORMAT);
  layout.type = type;

  const size_t bytes = layout.slice_pitch == 0
                           ? layout.row_pitch * layout.size[1]
                           : layout.slice_pitch * layout.size[is_1d_array ? 1 : 2];
  auto object = make_object("image", bytes, flags, parent);
  object->image = layout;
  return object;
}

cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                    const cl_image_desc* desc, void* host, cl_int* code) {
  const Create create = [&](cl_mem_flags real_flags, void* real_host, cl_int* real_code) {
    return next.clCreateImage(context, real_flags, format, desc, real_host, real_code);
  };
  // Commands on a mipmap have coordinates of their own.
  if (desc == nullptr || desc->num_mip_levels > 1) return create(flags, host, code);
  offer_to_driver(host, SIZE_MAX - address_of(host), flags);

  cl_image_desc plain = *desc;
  plain.image_row_pitch = plain.image_slice_pitch = 0;
  const bool pitches_allowed =
      host != nullptr || (desc->image_row_pitch == 0 && desc->image_slice_pitch == 0);
  cl_mem trial =
      desc->buffer == nullptr && pitches_allowed && wants_mirror(flags, host)
          ? next.clCreateImage(context, flags & ~kHostPointer, format, &plain, nullptr, nullptr)
          : nullptr;
  if (trial != nullptr) {
    const auto object = make_image(trial, flags, *desc, nullptr);
    next.clReleaseMemObject(trial);
    if (object->whole().hull().end <= object->subject->bytes) {
      return create_mirrored(object, host, object->subject->bytes, create, code);
    }
  }
  const auto parent = find_object(desc->buffer);
  cl_mem mem = create(parent ? flags_for_child(*parent, flags) : flags, host, code);
  return mem == nullptr ? nullptr : track(mem, make_image(mem, flags, *desc, parent));
}

cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       size_t width, size_t height, size_t depth, size_t row_pitch,
                       size_t slice_pitch, void* host, cl_int* code) {
  const cl_image_desc desc{CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch,
                           slice_pitch,           0,     0,      {}};
  return create_image(context, flags, format, &desc, host, code);
}

cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       size_t width, size_t height, size_t row_pitch, void* host, cl_int* code) {
  const cl_image_desc desc{CL_MEM_OBJECT_IMAGE2D, width, height, 1, 0, row_pitch, 0, 0, 0, {}};
  return create_image(context, flags, format, &desc, host, code);
}

bool is_empty(const cl_mem_properties* properties) {
  return properties == nullptr || *properties == 0;
}

cl_mem create_buffer_with(cl_context context, const cl_mem_properties* properties,
                          cl_mem_flags flags, size_t bytes, void* host, cl_int* code) {
  if (is_empty(properties)) return create_buffer(context, flags, bytes, host, code);
  offer_to_driver(host, bytes, flags);
  const auto object = make_object("buffer", bytes, flags);
  object->family->is_foreign = true;
  return track(next.clCreateBufferWithProperties(context, properties, flags, bytes, host, code),
               object);
}

cl_mem create_image_with(cl_context context, const cl_mem_properties* properties,
                         cl_mem_flags flags, const cl_image_format* format,
                         const cl_image_desc* desc, void* host, cl_int* code) {
  if (is_empty(properties)) return create_image(context, flags, format, desc, host, code);
  if (desc != nullptr) make_foreign(desc->buffer);
  return next.clCreateImageWithProperties(context, properties, flags, format, desc, host, code);
}

}  // namespace

void install_creation_hooks(cl_icd_dispatch& table) {
  table.clCreateBuffer = create_buffer;
  table.clCreateBufferWithProperties = create_buffer_with;
  table.clCreateSubBuffer = create_sub_buffer;
  table.clCreateImage = create_image;
  table.clCreateImage2D = create_image_2d;
  table.clCreateImage3D = create_image_3d;
  table.clCreateImageWithProperties = create_image_with;
}

}  // namespace zcopy::checker
