// Imitates the import extensions over memfd, and refuses what their texts forbid.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "layer/layer.hpp"

// After the layer's header, which chooses the OpenCL version.
#include <CL/cl_ext.h>

namespace zcopy::test::extensions {
namespace {

constexpr size_t kPage = 4096;
constexpr cl_uint kQcomDmaBuf = 0x411D;
constexpr cl_uint kQcomHardwareBuffer = 0x4119;
constexpr cl_uint kHardwareBufferHandle = 0x2070;

cl_icd_dispatch next;
// Below the part of the layer that makes copies.
cl_icd_dispatch driver;

struct Import {
  char* memory = nullptr;
  size_t bytes = 0;
  size_t mapped_bytes = 0;  // If the layer has mapped it.
  int owned_fd = -1;
  bool takes_commands = true;
  bool needs_acquire = false;
  bool acquired = false;
  void* qcom_descriptor = nullptr;
  int handles = 1;  // That the program holds.
};

std::mutex mutex;
auto& imports = *new std::map<cl_mem, Import>;

const char* extensions() {
  return personality() != nullptr ? personality()->extensions : control().extensions.load();
}

bool offers(std::string_view name) {
  return (std::string(extensions()) + " ").find(std::string(name) + " ") != std::string::npos;
}

size_t size_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? status.st_size : 0;
}

cl_mem track(cl_mem mem, const Import& import) {
  if (mem == nullptr) return nullptr;
  driver.clSetMemObjectDestructorCallback(
      mem,
      [](cl_mem dead, void*) {
        const std::scoped_lock lock(mutex);
        const Import gone = imports.extract(dead).mapped();
        if (gone.acquired) ++control().violations;
        if (gone.mapped_bytes > 0) munmap(gone.memory, gone.mapped_bytes);
        if (gone.owned_fd >= 0 && close(gone.owned_fd) != 0) ++control().violations;
      },
      nullptr);
  const std::scoped_lock lock(mutex);
  imports[mem] = import;
  return mem;
}

Import map_descriptor(int fd, size_t bytes) {
  void* memory = bytes <= size_of(fd)
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  return memory == MAP_FAILED ? Import{} : Import{static_cast<char*>(memory), bytes, bytes};
}

bool is_descriptor_mapping(const void* pointer) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:zcopy-test") != std::string::npos &&
        std::stoull(line, nullptr, 16) == reinterpret_cast<uintptr_t>(pointer))
      return true;
  }
  return false;
}

void count_handles(cl_mem mem, int more) {
  const std::scoped_lock lock(mutex);
  if (const auto found = imports.find(mem); found != imports.end()) found->second.handles += more;
}

// An import's pages are free from its last release. PoCL may destroy it later, on another thread,
// and no test's result may depend on when.
bool shares_a_page(const char* memory, size_t bytes) {
  const auto page = [](const char* at) { return reinterpret_cast<uintptr_t>(at) / kPage; };
  const std::scoped_lock lock(mutex);
  for (const auto& [mem, other] : imports) {
    if (other.handles > 0 && page(memory) <= page(other.memory + other.bytes - 1) &&
        page(other.memory) <= page(memory + bytes - 1))
      return true;
  }
  return false;
}

// cl_arm_import_memory, revision 12, and kbase_mem_from_user_buffer in Mali's kernel driver, which
// wants whole cache lines and faults the pages in for writing. Before version 1.1.0, no import
// takes commands. The tests' hardware buffer is a pointer to a descriptor.
cl_mem import_arm(cl_context context, cl_mem_flags flags,
                  const cl_import_properties_arm* properties, void* memory, size_t bytes,
                  cl_int* code) {
  cl_import_properties_arm type = CL_IMPORT_TYPE_HOST_ARM;
  for (; properties != nullptr && *properties != 0; properties += 2) {
    if (*properties != CL_IMPORT_TYPE_ARM) return tools::refuse_call(CL_INVALID_PROPERTY, code);
    type = properties[1];
  }
  Import import{static_cast<char*>(memory), bytes};
  if (type != CL_IMPORT_TYPE_HOST_ARM) {
    import = map_descriptor(*static_cast<int*>(memory), bytes);
  } else if ((reinterpret_cast<uintptr_t>(memory) | bytes) % 64 != 0 ||
             is_descriptor_mapping(memory)) {
    ++control().violations;
  } else if (!describe_wrap(flags, memory, bytes).is_writable) {
    return tools::refuse_call(CL_OUT_OF_HOST_MEMORY, code);
  } else if (shares_a_page(import.memory, bytes)) {
    return tools::refuse_call(CL_INVALID_OPERATION, code);
  }
  import.takes_commands = false;
  cl_mem mem =
      track(driver.clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, bytes, import.memory, code),
            import);
  if (mem != nullptr) ++control().live_handles;
  return mem;
}

// The device works on a copy, which only acquire and release bring up to date.
cl_mem import_khr(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                  size_t bytes, void* host, cl_int* code) {
  if (properties != nullptr && *properties == kHardwareBufferHandle) {
    if (bytes != 0) return tools::refuse_call(CL_INVALID_BUFFER_SIZE, code);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const int fd = *reinterpret_cast<const int*>(properties[1]);
    const std::array<cl_mem_properties, 3> same{CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR,
                                                static_cast<cl_mem_properties>(dup(fd)), 0};
    return import_khr(context, same.data(), flags, size_of(fd), host, code);
  }
  if (properties == nullptr || (*properties != CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR &&
                                *properties != CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR)) {
    return next.clCreateBufferWithProperties(context, properties, flags, bytes, host, code);
  }
  Import import = map_descriptor(static_cast<int>(properties[1]), bytes);
  if (host != nullptr || flags > CL_MEM_READ_ONLY || import.memory == nullptr)
    return tools::refuse_call(CL_INVALID_VALUE, code);
  // Intel's driver takes descriptor 0 for none.
  if (properties[1] == 0) ++control().violations;
  import.owned_fd = static_cast<int>(properties[1]);
  import.needs_acquire = true;
  return track(driver.clCreateBuffer(context, flags, bytes, nullptr, code), import);
}

template <bool kAcquire>
cl_int hand_over(cl_command_queue queue, cl_uint count, const cl_mem* objects, cl_uint waits,
                 const cl_event* wait_list, cl_event* event) {
  Import import;
  {
    const std::scoped_lock lock(mutex);
    if (count != 1 || std::exchange(imports.at(*objects).acquired, kAcquire) == kAcquire)
      ++control().violations;
    import = imports.at(*objects);
  }
  if (event != nullptr) ++control().live_handles;
  return kAcquire ? driver.clEnqueueWriteBuffer(queue, *objects, CL_FALSE, 0, import.bytes,
                                                import.memory, waits, wait_list, event)
                  : driver.clEnqueueReadBuffer(queue, *objects, CL_FALSE, 0, import.bytes,
                                               import.memory, waits, wait_list, event);
}

bool is_valid_qcom(cl_mem_flags flags, size_t bytes, const cl_mem_ion_host_ptr& descriptor) {
  const auto [type, policy] = descriptor.ext_host_ptr;
  const bool known_type = type == CL_MEM_ION_HOST_PTR_QCOM
                              ? offers("cl_qcom_ion_host_ptr")
                              : type == kQcomDmaBuf && offers("cl_qcom_dmabuf_host_ptr");
  const bool known_policy =
      policy == CL_MEM_HOST_IOCOHERENT_QCOM
          ? offers("cl_qcom_ext_host_ptr_iocoherent")
          : policy >= CL_MEM_HOST_UNCACHED_QCOM && policy <= CL_MEM_HOST_WRITE_COMBINING_QCOM;
  return known_type && known_policy && (flags & CL_MEM_USE_HOST_PTR) != 0 &&
         size_of(descriptor.ion_filedesc) >= bytes + kQcomPadding &&
         reinterpret_cast<uintptr_t>(descriptor.ion_hostptr) % kPage == 0;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                     cl_int* code) {
  if ((flags & CL_MEM_EXT_HOST_PTR_QCOM) != 0) {
    const auto& descriptor = *static_cast<cl_mem_ion_host_ptr*>(host);
    if (descriptor.ext_host_ptr.allocation_type == kQcomHardwareBuffer) {
      if (bytes != 0 || !offers("cl_qcom_android_ahardwarebuffer_host_ptr")) ++control().violations;
      const int fd = **reinterpret_cast<int**>(static_cast<cl_mem_ext_host_ptr*>(host) + 1);
      const Import import = map_descriptor(fd, size_of(fd));
      return track(driver.clCreateBuffer(context, flags & ~CL_MEM_EXT_HOST_PTR_QCOM, import.bytes,
                                         import.memory, code),
                   import);
    }
    if (!is_valid_qcom(flags, bytes, descriptor)) ++control().violations;
    return track(driver.clCreateBuffer(context, flags & ~CL_MEM_EXT_HOST_PTR_QCOM, bytes,
                                       descriptor.ion_hostptr, code),
                 {.memory = static_cast<char*>(descriptor.ion_hostptr),
                  .bytes = bytes,
                  .qcom_descriptor = host});
  }
  if ((flags & CL_MEM_FORCE_HOST_MEMORY_INTEL) != 0) {
    if ((reinterpret_cast<uintptr_t>(host) | bytes) % 64 != 0) ++control().violations;
    return (personality() != nullptr ? next : driver)
        .clCreateBuffer(context, flags & ~CL_MEM_FORCE_HOST_MEMORY_INTEL, bytes, host, code);
  }
  return next.clCreateBuffer(context, flags, bytes, host, code);
}

cl_mem create_nv(cl_context context, cl_mem_flags flags, cl_bitfield location, size_t bytes,
                 void* host, cl_int* code) {
  if (location != 1 || host != nullptr) return tools::refuse_call(CL_INVALID_VALUE, code);
  ++control().live_handles;
  return driver.clCreateBuffer(context, flags | CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, code);
}

bool may_use(cl_mem mem, bool by_command) {
  const std::scoped_lock lock(mutex);
  const auto found = imports.find(mem);
  if (found == imports.end()) return true;
  if (found->second.needs_acquire && !found->second.acquired) ++control().violations;
  return !by_command || found->second.takes_commands;
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void* out,
                   size_t* out_bytes) {
  if (*extensions() != '\0') {
    if (name == CL_DEVICE_EXTENSIONS)
      return tools::answer_bytes(extensions(), std::strlen(extensions()) + 1, capacity, out,
                                 out_bytes);
    if (name == CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM)
      return tools::answer(kQcomPadding, capacity, out, out_bytes);
    if (name == CL_DEVICE_PAGE_SIZE_QCOM) return tools::answer(kPage, capacity, out, out_bytes);
  }
  return next.clGetDeviceInfo(device, name, capacity, out, out_bytes);
}

// Qualcomm's buffers give back the flags and the "host pointer" that they were made with.
cl_int mem_info(cl_mem mem, cl_mem_info name, size_t capacity, void* out, size_t* out_bytes) {
  std::unique_lock lock(mutex);
  void* descriptor = imports.contains(mem) ? imports.at(mem).qcom_descriptor : nullptr;
  lock.unlock();
  if (descriptor != nullptr && name == CL_MEM_HOST_PTR)
    return tools::answer(descriptor, capacity, out, out_bytes);
  const cl_int code = next.clGetMemObjectInfo(mem, name, capacity, out, out_bytes);
  if (descriptor != nullptr && name == CL_MEM_FLAGS && out != nullptr)
    *static_cast<cl_mem_flags*>(out) |= CL_MEM_EXT_HOST_PTR_QCOM;
  return code;
}

void* extension_function(cl_platform_id platform, const char* name) {
  const std::map<std::string_view, void*> functions{
      {"clImportMemoryARM", reinterpret_cast<void*>(import_arm)},
      {"clCreateBufferNV", reinterpret_cast<void*>(create_nv)},
      {"clEnqueueAcquireExternalMemObjectsKHR", reinterpret_cast<void*>(hand_over<true>)},
      {"clEnqueueReleaseExternalMemObjectsKHR", reinterpret_cast<void*>(hand_over<false>)}};
  const auto found = functions.find(name);
  return found != functions.end() && *extensions() != '\0'
             ? found->second
             : next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

template <auto kEntry, class... Rest>
cl_int command(cl_command_queue queue, cl_mem mem, Rest... rest) {
  return may_use(mem, true) ? (next.*kEntry)(queue, mem, rest...) : CL_INVALID_OPERATION;
}

template <auto kEntry, class... Rest>
cl_int copy_command(cl_command_queue queue, cl_mem from, cl_mem to, Rest... rest) {
  return may_use(to, true) ? command<kEntry>(queue, from, to, rest...) : CL_INVALID_OPERATION;
}

}  // namespace

void install(cl_icd_dispatch& table, const cl_icd_dispatch& real) {
  using T = cl_icd_dispatch;
  next = table;
  driver = real;
  table.clGetDeviceInfo = device_info;
  table.clGetMemObjectInfo = mem_info;
  table.clGetExtensionFunctionAddressForPlatform = extension_function;
  table.clRetainMemObject = [](cl_mem mem) {
    const cl_int code = next.clRetainMemObject(mem);
    if (code == CL_SUCCESS) count_handles(mem, 1);
    return code;
  };
  table.clReleaseMemObject = [](cl_mem mem) {
    count_handles(mem, -1);
    return next.clReleaseMemObject(mem);
  };
  table.clCreateBuffer = create_buffer;
  table.clCreateBufferWithProperties = import_khr;
  table.clEnqueueReadBuffer = command<&T::clEnqueueReadBuffer>;
  table.clEnqueueWriteBuffer = command<&T::clEnqueueWriteBuffer>;
  table.clEnqueueReadBufferRect = command<&T::clEnqueueReadBufferRect>;
  table.clEnqueueWriteBufferRect = command<&T::clEnqueueWriteBufferRect>;
  table.clEnqueueUnmapMemObject = command<&T::clEnqueueUnmapMemObject>;
  table.clEnqueueCopyBuffer = copy_command<&T::clEnqueueCopyBuffer>;
  table.clEnqueueCopyBufferRect = copy_command<&T::clEnqueueCopyBufferRect>;
  table.clEnqueueMapBuffer = [](cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                cl_map_flags flags, size_t offset, size_t bytes, cl_uint waits,
                                const cl_event* wait_list, cl_event* event, cl_int* code) -> void* {
    if (!may_use(mem, true)) return tools::refuse_call(CL_INVALID_OPERATION, code);
    return next.clEnqueueMapBuffer(queue, mem, blocking, flags, offset, bytes, waits, wait_list,
                                   event, code);
  };
  table.clCreateSubBuffer = [](cl_mem mem, cl_mem_flags flags, cl_buffer_create_type type,
                               const void* region, cl_int* code) -> cl_mem {
    const bool refused = [&] {
      const std::scoped_lock lock(mutex);
      return imports.contains(mem) && !imports.at(mem).takes_commands;
    }();
    return refused ? tools::refuse_call(CL_INVALID_OPERATION, code)
                   : next.clCreateSubBuffer(mem, flags, type, region, code);
  };
  table.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
    if (value != nullptr && bytes == sizeof(cl_mem))
      may_use(*static_cast<const cl_mem*>(value), false);
    return next.clSetKernelArg(kernel, index, bytes, value);
  };
}

}  // namespace zcopy::test::extensions
