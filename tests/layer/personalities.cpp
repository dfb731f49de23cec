// The drivers that the test layer imitates, and how each presents itself. Where a source is silent,
// the imitation takes the choice that is harder on zcopy.
#include <algorithm>
#include <string>

#include "layer/layer.hpp"
#include "support/pages.hpp"

namespace zcopy::test {
namespace personalities {
namespace {

cl_icd_dispatch next;

// Arm's OpenCL developer guide, section 8.3: wrapped memory is copied when the first kernel uses
// it, and CL_MEM_ALLOC_HOST_PTR avoids that. The values are those of a Mali-G77 with driver r32p1.
// extensions.cpp has the rules of its imports.
const Personality kMali{
    .name = "mali",
    .platform = "ARM Platform",
    .device = "Mali-G77 MC9 r0p1",
    .version = "OpenCL 3.0 v1.r32p1",
    .extensions =
        "cl_arm_import_memory cl_arm_import_memory_host cl_arm_import_memory_dma_buf "
        "cl_arm_import_memory_android_hardware_buffer cl_khr_image2d_from_buffer",
    .treat = [](const Wrap&) -> cl_int { return kCopiesAtFirstLaunch; },
    .has_incoherent_cache = true};

// The extensions that clinfo lists for an Adreno 750, whose texts are in the Khronos registry or,
// for dma-bufs and hardware buffers, in Qualcomm's cl_ext_qcom.h as MNN ships it. No public source
// says what plain wrapping does.
const Personality kAdreno{
    .name = "adreno",
    .platform = "QUALCOMM Snapdragon(TM)",
    .device = "QUALCOMM Adreno(TM) 750",
    .version = "OpenCL 3.0 Adreno(TM) 750",
    .extensions =
        "cl_qcom_ext_host_ptr cl_qcom_ext_host_ptr_iocoherent cl_qcom_dmabuf_host_ptr "
        "cl_qcom_android_ahardwarebuffer_host_ptr cl_khr_image2d_from_buffer",
    .svm = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
    .treat = [](const Wrap&) -> cl_int { return kCopies; },
    .has_incoherent_cache = true};

// Intel's compute-runtime: Buffer::checkMemory and Buffer::create in mem_obj/buffer.cpp,
// MapOperationsHandler::isOverlapping, MemObj::~MemObj, and device_caps_init_linux.cpp.
const Personality kIntelIntegrated{
    .name = "intel-integrated",
    .platform = "Intel(R) OpenCL Graphics",
    .device = "Intel(R) Iris(R) Xe Graphics",
    .version = "OpenCL 3.0 NEO ",
    .extensions =
        "cl_khr_external_memory cl_intel_mem_force_host_memory cl_khr_image2d_from_buffer",
    .import_types = {0x2067},
    .treat = [](const Wrap& wrap) -> cl_int {
      if ((wrap.address | wrap.bytes) % 64 != 0) return kCopies;
      if (wrap.is_writable) return kShares;
      const bool forbids_writes =
          (wrap.flags & CL_MEM_READ_ONLY) != 0 &&
          (wrap.flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)) != 0;
      return forbids_writes ? kCopies : CL_OUT_OF_HOST_MEMORY;
    },
    .refuses_touching_maps = true,
    .release_waits = true};

// OpenVINO wraps a read-only mapping of its model's file on integrated GPUs from Xe2 on, in
// program::load of its GPU plugin. The rest is taken to be as on the older ones.
Personality intel_xe2() {
  Personality newer = kIntelIntegrated;
  newer.name = "intel-xe2";
  newer.device = "Intel(R) Arc(TM) 140V GPU";
  newer.treat = [](const Wrap& wrap) -> cl_int {
    if ((wrap.address | wrap.bytes) % 64 != 0) return kCopies;
    return wrap.is_writable || (wrap.flags & CL_MEM_READ_ONLY) != 0 ? cl_int{kShares}
                                                                    : CL_OUT_OF_HOST_MEMORY;
  };
  return newer;
}

// ROCm's clr: Buffer::create in rocclr/device/rocm/rocmemory.cpp locks the pages for writing and
// has no fallback, and rocdevice.cpp has the values.
Personality rocm(const char* name, const char* device, bool unified_memory) {
  return {.name = name,
          .platform = "AMD Accelerated Parallel Processing",
          .device = device,
          .version = "OpenCL 2.0 ",
          .extensions = "cl_khr_image2d_from_buffer",
          .unified_memory = unified_memory,
          .alignment_bits = 2048,
          .cache_line = 128,
          .svm = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
          .treat = [](const Wrap& wrap) -> cl_int {
            return wrap.is_writable ? kShares : CL_MEM_OBJECT_ALLOCATION_FAILURE;
          }};
}

// Mesa's rusticl: create_buffer in core/context.rs copies what it cannot pin, and MemBase::map in
// core/memory.rs reuses the record of a map. tests/mesa compares the next two with the real
// drivers.
Personality rusticl(const char* name, const char* device, const char* extensions) {
  return {.name = name,
          .platform = "rusticl",
          .device = device,
          .version = "OpenCL 3.0 ",
          .driver_version = "26.2.6",
          .extensions = extensions,
          .cache_line = 0,
          .treat = [](const Wrap&) -> cl_int { return kCopies; },
          .maps_a_copy = true,
          .keeps_map_records = true};
}

// Linux's amdgpu pins only anonymous pages, from the start of one.
Personality radeonsi() {
  Personality amd =
      rusticl("radeonsi", "AMD Radeon Graphics (radeonsi)",
              "cl_khr_semaphore cl_khr_external_semaphore cl_khr_external_semaphore_sync_fd");
  amd.treat = [](const Wrap& wrap) -> cl_int {
    return wrap.address % 4096 == 0 && wrap.is_writable && !wrap.has_file ? kShares : kCopies;
  };
  return amd;
}

// Mesa's driver for Adreno pins nothing.
Personality freedreno() {
  Personality adreno = rusticl("freedreno", "FD740", "cl_khr_image2d_from_buffer");
  adreno.image_alignment = 64;
  adreno.svm = 0;
  return adreno;
}

// PoCL's CUDA driver where it cannot register host memory: pocl_cuda_submit_kernel and
// pocl_cuda_finalize_command in lib/CL/devices/cuda/pocl-cuda.c.
const Personality kPoclCuda{.name = "pocl-cuda",
                            .platform = "Portable Computing Language",
                            .device = "NVIDIA Tegra X1",
                            .version = "OpenCL 3.0 PoCL HSTR: CUDA-sm_53",
                            .cache_line = 0,
                            .treat = [](const Wrap& wrap) -> cl_int {
                              // The CPU driver underneath would write to the pages for a command on
                              // a part of the buffer.
                              return wrap.is_writable ? kCopiesAtEachLaunch : kCopies;
                            }};

// A discrete GPU that copies all wrapped memory and imports CUDA's, as NVIDIA's were measured to.
const Personality kCudaImporter{.name = "cuda-importer",
                                .platform = "A platform with no quirks",
                                .device = "A discrete GPU",
                                .version = "OpenCL 3.0 ",
                                .extensions = "cl_khr_external_memory_opaque_fd",
                                .unified_memory = false,
                                .treat = [](const Wrap&) -> cl_int { return kCopies; }};

// No real driver: a GPU that shares the host's memory, and does not cache it.
const Personality kUncached{.name = "uncached",
                            .platform = "A platform with no quirks",
                            .device = "An integrated GPU",
                            .version = "OpenCL 3.0 ",
                            .treat = [](const Wrap&) -> cl_int { return kShares; },
                            .slows_kernels_in_place = true};

cl_int answer_text(std::string_view text, size_t capacity, void* out, size_t* out_bytes) {
  return tools::answer_bytes(text.data(), text.size() + 1, capacity, out, out_bytes);
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void* out,
                   size_t* out_bytes) {
  const auto answer = [&](auto value) { return tools::answer(value, capacity, out, out_bytes); };
  const Personality* imitated = personality();
  switch (imitated != nullptr ? name : 0) {
    case CL_DEVICE_TYPE:
      return answer(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_NAME:
      return answer_text(std::string(imitated->device) + " (imitated)", capacity, out, out_bytes);
    case CL_DEVICE_VERSION:
      return answer_text(imitated->version, capacity, out, out_bytes);
    case CL_DRIVER_VERSION:
      return answer_text(imitated->driver_version, capacity, out, out_bytes);
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
    case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
      return answer(imitated->image_alignment);
    case CL_DEVICE_EXTENSIONS:
      return answer_text(imitated->extensions, capacity, out, out_bytes);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return answer(static_cast<cl_bool>(imitated->unified_memory));
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN:
      return answer(imitated->alignment_bits);
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE:
      return answer(imitated->cache_line);
    case CL_DEVICE_SVM_CAPABILITIES:
      return answer(imitated->svm);
    case 0x204F:  // The handle types that it imports.
      return tools::answer_bytes(imitated->import_types.data(),
                                 imitated->import_types.size() * sizeof(cl_uint), capacity, out,
                                 out_bytes);
    default:
      return next.clGetDeviceInfo(device, name, capacity, out, out_bytes);
  }
}

}  // namespace

void install(cl_icd_dispatch& table) {
  next = table;
  table.clGetDeviceInfo = device_info;
  table.clGetPlatformInfo = [](cl_platform_id platform, cl_platform_info name, auto... rest) {
    return personality() != nullptr && name == CL_PLATFORM_NAME
               ? answer_text(personality()->platform, rest...)
               : next.clGetPlatformInfo(platform, name, rest...);
  };
  table.clCreateSubBuffer = [](cl_mem mem, cl_mem_flags flags, cl_buffer_create_type type,
                               const void* region, cl_int* code) -> cl_mem {
    if (personality() != nullptr &&
        static_cast<const cl_buffer_region*>(region)->origin * 8 % personality()->alignment_bits !=
            0)
      return tools::refuse_call(CL_MISALIGNED_SUB_BUFFER_OFFSET, code);
    return next.clCreateSubBuffer(mem, flags, type, region, code);
  };
}

}  // namespace personalities

const Personality* personality() {
  using namespace personalities;
  static const auto& all = *new std::vector{kMali,
                                            kAdreno,
                                            kIntelIntegrated,
                                            intel_xe2(),
                                            rocm("amd-integrated", "gfx1035", true),
                                            rocm("amd-discrete", "gfx1030", false),
                                            radeonsi(),
                                            freedreno(),
                                            kPoclCuda,
                                            kCudaImporter,
                                            kUncached};
  const auto found =
      std::ranges::find(all, std::string_view(control().personality), &Personality::name);
  return found != all.end() ? &*found : nullptr;
}

Wrap describe_wrap(cl_mem_flags flags, const void* host, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(host);
  const PageKind kind = page_kind_at(address);
  return {flags, address, bytes, kind.has_file, kind.is_writable};
}

}  // namespace zcopy::test
