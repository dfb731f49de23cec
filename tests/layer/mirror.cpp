// Gives host-pointer buffers a private device copy, and counts the bytes that cross each way.
#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "layer/layer.hpp"

namespace zcopy::test::mirror {
namespace {

cl_icd_dispatch next;

struct Map {
  size_t offset;
  size_t bytes;
  bool writes;
};

struct Mirror {
  char* host = nullptr;
  cl_mem_flags flags = 0;  // As the program gave them.
  std::vector<char> own_memory;
  std::atomic<bool> looks_shared{false};
  bool is_wrapped = false;
  bool is_cache = false;  // The host's copy stands for its cache of the one memory.
  std::list<Map> maps;
  // The last read map, while its unmap may not have run.
  size_t unmapped_offset = 0;
  cl_event unmapped = nullptr;

  ~Mirror() {
    if (unmapped != nullptr) next.clReleaseEvent(unmapped);
  }
};

std::mutex mutex;
auto& mirrors = *new std::map<cl_mem, std::shared_ptr<Mirror>>;

std::shared_ptr<Mirror> mirror_of(cl_mem mem) {
  const std::scoped_lock lock(mutex);
  const auto found = mirrors.find(mem);
  return found == mirrors.end() ? nullptr : found->second;
}

void track(cl_mem mem, std::shared_ptr<Mirror> mirror) {
  next.clSetMemObjectDestructorCallback(
      mem,
      [](cl_mem dead, void*) {
        const std::scoped_lock lock(mutex);
        mirrors.erase(dead);
      },
      nullptr);
  const std::scoped_lock lock(mutex);
  mirrors[mem] = std::move(mirror);
}

auto& svm_blocks = *new std::set<const void*>;

bool is_svm(const void* host) {
  const std::scoped_lock lock(mutex);
  return svm_blocks.contains(host);
}

bool is_copied(cl_mem_flags flags, size_t bytes, void* host) {
  const bool wrapped = (flags & CL_MEM_USE_HOST_PTR) != 0;
  switch (control().copies.load()) {
    case Copies::kAll:
      return wrapped || (flags & CL_MEM_ALLOC_HOST_PTR) != 0;
    case Copies::kUnlessAligned:
      return wrapped && (reinterpret_cast<uintptr_t>(host) | bytes) % 64 != 0;
    case Copies::kReadOnlyUnlessAligned:
      return wrapped && (flags & CL_MEM_READ_ONLY) != 0 && bytes >= 8192 &&
             reinterpret_cast<uintptr_t>(host) % 128 != 0;
    case Copies::kAtFirstLaunch:
      return wrapped;
    case Copies::kNone:
      break;
  }
  return false;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                     cl_int* code) {
  ++control().buffers_created;
  const bool wrapped = (flags & CL_MEM_USE_HOST_PTR) != 0;
  const cl_mem_flags given = flags;
  const Personality* imitated = personality();
  const cl_int treatment = imitated != nullptr && wrapped && !is_svm(host)
                               ? imitated->treat(describe_wrap(flags, host, bytes))
                               : kShares;
  if (treatment < 0) return tools::refuse_call(treatment, code);
  const bool allocates = imitated != nullptr && (flags & CL_MEM_ALLOC_HOST_PTR) != 0;
  const bool is_cache = allocates && imitated->has_incoherent_cache;
  const bool copied = is_copied(flags, bytes, host) || is_cache ||
                      (allocates && imitated->maps_a_copy) || treatment == kCopies ||
                      treatment == kCopiesAtFirstLaunch;
  if (copied) flags &= ~cl_mem_flags{CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR};
  if (copied && wrapped) flags |= CL_MEM_COPY_HOST_PTR;
  if ((flags & CL_MEM_COPY_HOST_PTR) != 0) control().bytes_up += bytes;
  cl_mem mem = next.clCreateBuffer(context, flags, bytes, host, code);
  if (mem == nullptr || !copied) return mem;

  auto mirror = std::make_shared<Mirror>();
  mirror->flags = given;
  if (!wrapped) mirror->own_memory.resize(bytes);
  mirror->host = wrapped ? static_cast<char*>(host) : mirror->own_memory.data();
  mirror->looks_shared =
      control().copies == Copies::kAtFirstLaunch || treatment == kCopiesAtFirstLaunch;
  mirror->is_wrapped = wrapped;
  mirror->is_cache = is_cache;
  track(mem, std::move(mirror));
  return mem;
}

// From here on, a buffer that is copied at its first use by the device has its copy.
void note_device_use(cl_mem mem) {
  if (const auto mirror = mirror_of(mem)) mirror->looks_shared = false;
}

template <auto kEntry, class... Rest>
cl_int using_device(cl_command_queue queue, cl_mem mem, Rest... rest) {
  note_device_use(mem);
  return (next.*kEntry)(queue, mem, rest...);
}

template <auto kEntry, class... Rest>
cl_int copying_on_device(cl_command_queue queue, cl_mem from, cl_mem to, Rest... rest) {
  note_device_use(to);
  return using_device<kEntry>(queue, from, to, rest...);
}

cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* region, cl_int* code) {
  note_device_use(parent);
  cl_mem mem = next.clCreateSubBuffer(parent, flags, type, region, code);
  if (const auto whole = mirror_of(parent); whole && mem != nullptr) {
    auto part = std::make_shared<Mirror>();
    part->host = whole->host + static_cast<const cl_buffer_region*>(region)->origin;
    part->is_wrapped = whole->is_wrapped;
    track(mem, std::move(part));
  }
  return mem;
}

// A command on a buffer's own host pointer must have the whole buffer to itself, so on an
// out-of-order queue two of them need a barrier between.
auto& unordered = *new std::map<cl_command_queue, cl_mem>;

void note_command(cl_command_queue queue, cl_mem mem, const void* host, size_t offset) {
  const auto mirror = mirror_of(mem);
  cl_command_queue_properties properties = 0;
  next.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, nullptr);
  if (!mirror || host != mirror->host + offset ||
      (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0)
    return;
  const std::scoped_lock lock(mutex);
  if (std::exchange(unordered[queue], mem) == mem) ++control().violations;
}

template <auto kEntry, class... Rest>
cl_int ordering(cl_command_queue queue, Rest... rest) {
  {
    const std::scoped_lock lock(mutex);
    unordered.erase(queue);
  }
  return (next.*kEntry)(queue, rest...);
}

cl_int read_buffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                   size_t bytes, void* to, cl_uint waits, const cl_event* wait_list,
                   cl_event* event) {
  if (const auto mirror = mirror_of(mem); mirror && mirror->looks_shared) {
    next.clEnqueueWriteBuffer(queue, mem, CL_FALSE, offset, bytes, mirror->host + offset, waits,
                              wait_list, nullptr);
    next.clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr);
  }
  control().bytes_down += bytes;
  return next.clEnqueueReadBuffer(queue, mem, blocking, offset, bytes, to, waits, wait_list, event);
}

cl_int write_buffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                    size_t bytes, const void* from, cl_uint waits, const cl_event* wait_list,
                    cl_event* event) {
  if (const auto mirror = mirror_of(mem);
      mirror && mirror->looks_shared && from != mirror->host + offset) {
    std::memmove(mirror->host + offset, from, bytes);
  }
  control().bytes_up += bytes;
  return next.clEnqueueWriteBuffer(queue, mem, blocking, offset, bytes, from, waits, wait_list,
                                   event);
}

// Like NVIDIA, which copies a little ordinary memory as the command is enqueued.
cl_int write_eagerly(cl_command_queue queue, cl_mem mem, size_t offset, size_t bytes,
                     const void* from, cl_uint waits, const cl_event* wait_list, cl_event* event) {
  cl_context context = nullptr;
  next.clGetMemObjectInfo(mem, CL_MEM_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_mem taken =
      next.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, const_cast<void*>(from), nullptr);
  const cl_int code =
      next.clEnqueueCopyBuffer(queue, taken, mem, 0, offset, bytes, waits, wait_list, event);
  next.clReleaseMemObject(taken);
  control().bytes_up += bytes;
  return code;
}

// Where each open map starts, for a driver that refuses a write map which ends there.
auto& map_starts = *new std::multimap<std::pair<cl_mem, void*>, size_t>;

void note_map(cl_mem mem, void* mapped, size_t offset) {
  if (mapped == nullptr || personality() == nullptr || !personality()->refuses_touching_maps)
    return;
  cl_mem_flags flags = 0;
  next.clGetMemObjectInfo(mem, CL_MEM_FLAGS, sizeof flags, &flags, nullptr);
  // zcopy has no way round this for device memory, and says so.
  if ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) == 0 && !mirror_of(mem)) return;
  const std::scoped_lock lock(mutex);
  map_starts.insert({{mem, mapped}, offset});
}

bool may_open(cl_mem mem, const Map& map) {
  const std::scoped_lock lock(mutex);
  return !map.writes || std::ranges::none_of(map_starts, [&](const auto& open) {
    return open.first.first == mem && open.second == map.offset + map.bytes;
  });
}

void* map_buffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                 size_t offset, size_t bytes, cl_uint waits, const cl_event* wait_list,
                 cl_event* event, cl_int* code) {
  ++control().maps;
  if (!may_open(mem, {offset, bytes, flags != CL_MAP_READ}))
    return tools::refuse_call(CL_INVALID_OPERATION, code);
  const auto mirror = mirror_of(mem);
  if (!mirror) {
    void* mapped = next.clEnqueueMapBuffer(queue, mem, blocking, flags, offset, bytes, waits,
                                           wait_list, event, code);
    note_map(mem, mapped, offset);
    return mapped;
  }
  cl_int result = CL_SUCCESS;
  if (flags == CL_MAP_WRITE_INVALIDATE_REGION || control().lie == Lie::kDropsWriteBacks) {
    result = next.clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
    if (result == CL_SUCCESS && blocking != CL_FALSE) result = next.clFinish(queue);
  } else {
    result = read_buffer(queue, mem, blocking, offset, bytes, mirror->host + offset, waits,
                         wait_list, event);
  }
  if (code != nullptr) *code = result;
  if (result != CL_SUCCESS) return nullptr;
  note_map(mem, mirror->host + offset, offset);
  const std::scoped_lock lock(mutex);
  cl_int status = CL_COMPLETE;
  if (mirror->unmapped != nullptr && mirror->unmapped_offset == offset)
    next.clGetEventInfo(mirror->unmapped, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                        nullptr);
  mirror->maps.push_back({offset, bytes, flags != CL_MAP_READ && status <= CL_COMPLETE});
  return mirror->host + offset;
}

cl_int unmap(cl_command_queue queue, cl_mem mem, void* mapped, cl_uint waits,
             const cl_event* wait_list, cl_event* event) {
  ++control().unmaps;
  if (const std::scoped_lock lock(mutex); map_starts.contains({mem, mapped}))
    map_starts.erase(map_starts.find({mem, mapped}));
  const auto mirror = mirror_of(mem);
  if (!mirror) return next.clEnqueueUnmapMemObject(queue, mem, mapped, waits, wait_list, event);
  Map map{};
  {
    const std::scoped_lock lock(mutex);
    auto open = mirror->maps.begin();
    while (open != mirror->maps.end() && mirror->host + open->offset != mapped) ++open;
    if (open == mirror->maps.end()) return CL_INVALID_VALUE;
    map = *open;
    mirror->maps.erase(open);
  }
  // Other memory gets a new address, and so a new record, for each map.
  if (!map.writes && mirror->is_wrapped && personality() != nullptr &&
      personality()->keeps_map_records) {
    cl_event pending = nullptr;
    next.clEnqueueMarkerWithWaitList(queue, waits, wait_list, &pending);
    const std::scoped_lock lock(mutex);
    mirror->unmapped_offset = map.offset;
    if (cl_event earlier = std::exchange(mirror->unmapped, pending)) next.clReleaseEvent(earlier);
  }
  // Unlike a marker, this keeps the object alive until the unmap has run.
  if (!map.writes)
    return next.clEnqueueMigrateMemObjects(queue, 1, &mem, 0, waits, wait_list, event);
  return write_buffer(queue, mem, CL_FALSE, map.offset, map.bytes, mapped, waits, wait_list, event);
}

cl_int set_kernel_arg(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
  if (value != nullptr && bytes == sizeof(cl_mem)) {
    cl_mem mem = nullptr;
    std::memcpy(&mem, value, bytes);
    note_device_use(mem);
  }
  return next.clSetKernelArg(kernel, index, bytes, value);
}

cl_int mem_info(cl_mem mem, cl_mem_info name, size_t capacity, void* out, size_t* out_bytes) {
  if (const auto mirror = mirror_of(mem); mirror && mirror->flags != 0) {
    if (name == CL_MEM_FLAGS) return tools::answer(mirror->flags, capacity, out, out_bytes);
    if (name == CL_MEM_HOST_PTR && mirror->own_memory.empty())
      return tools::answer(mirror->host, capacity, out, out_bytes);
  }
  return next.clGetMemObjectInfo(mem, name, capacity, out, out_bytes);
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void* out,
                   size_t* out_bytes) {
  if (name == CL_DEVICE_TYPE && control().copies == Copies::kAtFirstLaunch) {
    return tools::answer(cl_device_type{CL_DEVICE_TYPE_GPU}, capacity, out, out_bytes);
  }
  return next.clGetDeviceInfo(device, name, capacity, out, out_bytes);
}

}  // namespace

// A layer cannot see the instruction that cleans a cache line, so it lets the first line through
// whenever the memory is mapped only for reading, as it is while zcopy measures.
void before_launch(cl_command_queue queue, cl_mem mem) {
  const auto mirror = mirror_of(mem);
  std::unique_lock lock(mutex);
  if (!mirror || !mirror->is_cache || mirror->maps.size() != 1 || mirror->maps.front().writes ||
      mirror->maps.front().offset != 0 || mirror->maps.front().bytes != 4096)
    return;
  lock.unlock();
  next.clEnqueueWriteBuffer(queue, mem, CL_FALSE, 0, 64, mirror->host, 0, nullptr, nullptr);
}

void install(cl_icd_dispatch& table) {
  next = table;
  table.clSVMAlloc = [](auto... arguments) {
    void* block = next.clSVMAlloc(arguments...);
    const std::scoped_lock lock(mutex);
    return svm_blocks.insert(block), block;
  };
  table.clSVMFree = [](cl_context context, void* block) {
    std::unique_lock lock(mutex);
    svm_blocks.erase(block);
    lock.unlock();
    next.clSVMFree(context, block);
  };
  table.clCreateBuffer = create_buffer;
  table.clCreateSubBuffer = create_sub_buffer;
  table.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                 size_t offset, size_t bytes, void* to, auto... rest) {
    note_command(queue, mem, to, offset);
    return read_buffer(queue, mem, blocking, offset, bytes, to, rest...);
  };
  table.clEnqueueWriteBuffer = [](cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                  size_t offset, size_t bytes, const void* from, auto... rest) {
    note_command(queue, mem, from, offset);
    const auto mirror = mirror_of(mem);
    const bool is_pinned = mirror && from == mirror->host + offset;
    if (control().copies == Copies::kAtFirstLaunch && !is_pinned && blocking == CL_FALSE &&
        bytes <= 65536) {
      return write_eagerly(queue, mem, offset, bytes, from, rest...);
    }
    return write_buffer(queue, mem, blocking, offset, bytes, from, rest...);
  };
  table.clEnqueueBarrierWithWaitList = ordering<&cl_icd_dispatch::clEnqueueBarrierWithWaitList>;
  table.clEnqueueMarkerWithWaitList = ordering<&cl_icd_dispatch::clEnqueueMarkerWithWaitList>;
  table.clEnqueueCopyBufferToImage =
      copying_on_device<&cl_icd_dispatch::clEnqueueCopyBufferToImage>;
  table.clEnqueueCopyImageToBuffer =
      copying_on_device<&cl_icd_dispatch::clEnqueueCopyImageToBuffer>;
  table.clFinish = ordering<&cl_icd_dispatch::clFinish>;
  table.clEnqueueCopyBuffer = copying_on_device<&cl_icd_dispatch::clEnqueueCopyBuffer>;
  table.clEnqueueCopyBufferRect = copying_on_device<&cl_icd_dispatch::clEnqueueCopyBufferRect>;
  table.clEnqueueFillBuffer = using_device<&cl_icd_dispatch::clEnqueueFillBuffer>;
  table.clEnqueueWriteBufferRect = using_device<&cl_icd_dispatch::clEnqueueWriteBufferRect>;
  table.clEnqueueWriteImage = [](cl_command_queue queue, auto... rest) {
    ++control().image_writes;
    return next.clEnqueueWriteImage(queue, rest...);
  };
  table.clEnqueueMapBuffer = map_buffer;
  table.clEnqueueUnmapMemObject = unmap;
  table.clSetKernelArg = set_kernel_arg;
  table.clGetMemObjectInfo = mem_info;
  table.clGetDeviceInfo = device_info;
}

}  // namespace zcopy::test::mirror
