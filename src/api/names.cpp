// The text of versions and enumerations.
#include <zcopy/zcopy.h>

#include <array>

#include "opencl/error.hpp"

#define ZCOPY_TEXT(value) #value
#define ZCOPY_EXPANDED_TEXT(value) ZCOPY_TEXT(value)
#define ZCOPY_NAME(name) \
  case name:             \
    return #name;

const char* zcopy_version(void) {
  return ZCOPY_EXPANDED_TEXT(ZCOPY_VERSION_MAJOR.ZCOPY_VERSION_MINOR.ZCOPY_VERSION_PATCH);
}

const char* zcopy_status_name(zcopy_status status) {
  switch (status) {
    ZCOPY_NAME(ZCOPY_OK)
    ZCOPY_NAME(ZCOPY_ERROR_INVALID_ARGUMENT)
    ZCOPY_NAME(ZCOPY_ERROR_NULL_POINTER)
    ZCOPY_NAME(ZCOPY_ERROR_TOO_LARGE)
    ZCOPY_NAME(ZCOPY_ERROR_OUT_OF_RANGE)
    ZCOPY_NAME(ZCOPY_ERROR_UNKNOWN_NAME)
    ZCOPY_NAME(ZCOPY_ERROR_NOT_MAPPED)
    ZCOPY_NAME(ZCOPY_ERROR_MAPPED)
    ZCOPY_NAME(ZCOPY_ERROR_IN_RUN)
    ZCOPY_NAME(ZCOPY_ERROR_NOT_IN_RUN)
    ZCOPY_NAME(ZCOPY_ERROR_COMMAND_FAILED)
    ZCOPY_NAME(ZCOPY_ERROR_NO_DEVICE)
    ZCOPY_NAME(ZCOPY_ERROR_OVERLAP)
    ZCOPY_NAME(ZCOPY_ERROR_NOT_IN_PLACE)
    ZCOPY_NAME(ZCOPY_ERROR_OUT_OF_MEMORY)
    ZCOPY_NAME(ZCOPY_ERROR_UNSUPPORTED)
    ZCOPY_NAME(ZCOPY_ERROR_RELEASED)
    ZCOPY_NAME(ZCOPY_ERROR_WRONG_OWNER)
    ZCOPY_NAME(ZCOPY_ERROR_FORKED)
    ZCOPY_NAME(ZCOPY_ERROR_OPENCL)
    ZCOPY_NAME(ZCOPY_ERROR_INTERNAL)
    ZCOPY_NAME(ZCOPY_ERROR_FILE)
  }
  return "unknown";
}

const char* zcopy_access_name(zcopy_access access) {
  switch (access) {
    case ZCOPY_READ:
      return "read";
    case ZCOPY_WRITE:
      return "write";
    case ZCOPY_READ_WRITE:
      return "read-write";
    case ZCOPY_OVERWRITE:
      return "overwrite";
  }
  return "unknown";
}

const char* zcopy_placement_name(zcopy_placement placement) {
  switch (placement) {
    case ZCOPY_IN_PLACE:
      return "in place";
    case ZCOPY_MIRRORED:
      return "mirrored";
    case ZCOPY_STAGED:
      return "staged";
    case ZCOPY_DEVICE_ONLY:
      return "device only";
  }
  return "unknown";
}

const char* zcopy_use_name(zcopy_use use) {
  constexpr std::array kNames{"general", "streamed", "read-back", "reused", "intermediate"};
  return use < kNames.size() ? kNames[use] : "unknown";
}

const char* zcopy_route_name(zcopy_route route) {
  constexpr std::array kNames{"auto",       "use-host-ptr", "staged",           "alloc-host-ptr",
                              "device",     "svm-coarse",   "svm-fine",         "svm-buffer",
                              "svm-system", "intel-usm",    "intel-force-host", "nv-host",
                              "arm-import", "khr-dma-buf",  "qcom-host-ptr",    "adopted"};
  return route < kNames.size() ? kNames[route] : "unknown";
}

const char* zcopy_transfer_name(zcopy_transfer transfer) {
  constexpr std::array kNames{"unknown", "shared", "migrated", "bounced"};
  return kNames[transfer < kNames.size() ? transfer : 0U];
}

const char* zcopy_opencl_error_name(cl_int code) { return zcopy::core::opencl_error_name(code); }
