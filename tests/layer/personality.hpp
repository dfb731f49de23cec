// A GPU driver as the test layer imitates it. personalities.cpp has each, with its sources.
#pragma once

#include <vector>

#include "common/layer_entry.hpp"

namespace zcopy::test {

// A call of clCreateBuffer with CL_MEM_USE_HOST_PTR.
struct Wrap {
  cl_mem_flags flags;
  uintptr_t address;
  size_t bytes;
  bool has_file;  // Shared memory counts.
  bool is_writable;
};

// What the driver does with it. A negative value is the code with which it refuses.
enum Treatment : cl_int { kShares, kCopies, kCopiesAtFirstLaunch, kCopiesAtEachLaunch };

struct Personality {
  const char* name;
  const char* platform;
  const char* device;
  const char* version;
  const char* driver_version = "1.0";
  const char* extensions = "";
  bool unified_memory = true;
  cl_uint alignment_bits = 1024;
  cl_uint cache_line = 64;
  cl_uint image_alignment = 0;  // In pixels, for an image of a buffer.
  cl_bitfield svm = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
  std::vector<cl_uint> import_types{};
  cl_int (*treat)(const Wrap&);
  // CL_MEM_ALLOC_HOST_PTR memory is shared, but the host's cache agrees with it only at a map.
  bool has_incoherent_cache = false;
  bool maps_a_copy = false;  // Of CL_MEM_ALLOC_HOST_PTR memory.
  bool refuses_touching_maps = false;
  bool release_waits = false;
  bool keeps_map_records = false;
  bool slows_kernels_in_place = false;
};

// The one that LayerControl names, or null.
const Personality* personality();

Wrap describe_wrap(cl_mem_flags flags, const void* host, size_t bytes);

}  // namespace zcopy::test
