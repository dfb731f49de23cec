#include "opencl/error.hpp"

#include <CL/cl_ext.h>

#include <array>
#include <cstdio>

namespace zcopy::core {

void append(std::string& text, const void* address) {
  std::array<char, 24> digits{};
  std::snprintf(digits.data(), digits.size(), "%p", address);
  text += digits.data();
}

const char* opencl_error_name(cl_int code) {
#define ZCOPY_NAME(name) \
  case name:             \
    return #name;
  switch (code) {
    ZCOPY_NAME(CL_SUCCESS)
    ZCOPY_NAME(CL_DEVICE_NOT_FOUND)
    ZCOPY_NAME(CL_DEVICE_NOT_AVAILABLE)
    ZCOPY_NAME(CL_COMPILER_NOT_AVAILABLE)
    ZCOPY_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    ZCOPY_NAME(CL_OUT_OF_RESOURCES)
    ZCOPY_NAME(CL_OUT_OF_HOST_MEMORY)
    ZCOPY_NAME(CL_PROFILING_INFO_NOT_AVAILABLE)
    ZCOPY_NAME(CL_MEM_COPY_OVERLAP)
    ZCOPY_NAME(CL_IMAGE_FORMAT_MISMATCH)
    ZCOPY_NAME(CL_IMAGE_FORMAT_NOT_SUPPORTED)
    ZCOPY_NAME(CL_BUILD_PROGRAM_FAILURE)
    ZCOPY_NAME(CL_MAP_FAILURE)
    ZCOPY_NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET)
    ZCOPY_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    ZCOPY_NAME(CL_COMPILE_PROGRAM_FAILURE)
    ZCOPY_NAME(CL_LINKER_NOT_AVAILABLE)
    ZCOPY_NAME(CL_LINK_PROGRAM_FAILURE)
    ZCOPY_NAME(CL_DEVICE_PARTITION_FAILED)
    ZCOPY_NAME(CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
    ZCOPY_NAME(CL_INVALID_VALUE)
    ZCOPY_NAME(CL_INVALID_DEVICE_TYPE)
    ZCOPY_NAME(CL_INVALID_PLATFORM)
    ZCOPY_NAME(CL_INVALID_DEVICE)
    ZCOPY_NAME(CL_INVALID_CONTEXT)
    ZCOPY_NAME(CL_INVALID_QUEUE_PROPERTIES)
    ZCOPY_NAME(CL_INVALID_COMMAND_QUEUE)
    ZCOPY_NAME(CL_INVALID_HOST_PTR)
    ZCOPY_NAME(CL_INVALID_MEM_OBJECT)
    ZCOPY_NAME(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
    ZCOPY_NAME(CL_INVALID_IMAGE_SIZE)
    ZCOPY_NAME(CL_INVALID_SAMPLER)
    ZCOPY_NAME(CL_INVALID_BINARY)
    ZCOPY_NAME(CL_INVALID_BUILD_OPTIONS)
    ZCOPY_NAME(CL_INVALID_PROGRAM)
    ZCOPY_NAME(CL_INVALID_PROGRAM_EXECUTABLE)
    ZCOPY_NAME(CL_INVALID_KERNEL_NAME)
    ZCOPY_NAME(CL_INVALID_KERNEL_DEFINITION)
    ZCOPY_NAME(CL_INVALID_KERNEL)
    ZCOPY_NAME(CL_INVALID_ARG_INDEX)
    ZCOPY_NAME(CL_INVALID_ARG_VALUE)
    ZCOPY_NAME(CL_INVALID_ARG_SIZE)
    ZCOPY_NAME(CL_INVALID_KERNEL_ARGS)
    ZCOPY_NAME(CL_INVALID_WORK_DIMENSION)
    ZCOPY_NAME(CL_INVALID_WORK_GROUP_SIZE)
    ZCOPY_NAME(CL_INVALID_WORK_ITEM_SIZE)
    ZCOPY_NAME(CL_INVALID_GLOBAL_OFFSET)
    ZCOPY_NAME(CL_INVALID_EVENT_WAIT_LIST)
    ZCOPY_NAME(CL_INVALID_EVENT)
    ZCOPY_NAME(CL_INVALID_OPERATION)
    ZCOPY_NAME(CL_INVALID_GL_OBJECT)
    ZCOPY_NAME(CL_INVALID_BUFFER_SIZE)
    ZCOPY_NAME(CL_INVALID_MIP_LEVEL)
    ZCOPY_NAME(CL_INVALID_GLOBAL_WORK_SIZE)
    ZCOPY_NAME(CL_INVALID_PROPERTY)
    ZCOPY_NAME(CL_INVALID_IMAGE_DESCRIPTOR)
    ZCOPY_NAME(CL_INVALID_COMPILER_OPTIONS)
    ZCOPY_NAME(CL_INVALID_LINKER_OPTIONS)
    ZCOPY_NAME(CL_INVALID_DEVICE_PARTITION_COUNT)
    ZCOPY_NAME(CL_INVALID_PIPE_SIZE)
    ZCOPY_NAME(CL_INVALID_DEVICE_QUEUE)
    ZCOPY_NAME(CL_INVALID_SPEC_ID)
    ZCOPY_NAME(CL_MAX_SIZE_RESTRICTION_EXCEEDED)
    ZCOPY_NAME(CL_PLATFORM_NOT_FOUND_KHR)
    case kNvidiaKernelCrashed:
      return "NVIDIA's code for an illegal memory access";
    default:
      return "unknown";
  }
#undef ZCOPY_NAME
}

void fail_call(cl_int code, const char* call) {
  const std::string cause = concat(call, " failed with ", opencl_error_name(code), " (", code, ")");
  switch (code) {
    case CL_OUT_OF_HOST_MEMORY:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      throw Error(ZCOPY_ERROR_OUT_OF_MEMORY, cause + "; release buffers or use smaller ones", code);
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case kNvidiaKernelCrashed:
      fail_command(code);
    case CL_INVALID_EVENT:
    case CL_INVALID_EVENT_WAIT_LIST:
    case CL_INVALID_COMMAND_QUEUE:
    case CL_INVALID_CONTEXT:
    case CL_INVALID_MEM_OBJECT:
      throw Error(ZCOPY_ERROR_OPENCL,
                  cause +
                      "; pass only live handles of the workspace's context, and make a new "
                      "workspace if an earlier kernel crashed",
                  code);
    default:
      throw Error(ZCOPY_ERROR_OPENCL,
                  cause +
                      "; if it persists, make a new workspace, and run `zcopy probe` to see "
                      "what this driver supports",
                  code);
  }
}

void fail_command(cl_int execution_status) {
  throw Error(ZCOPY_ERROR_COMMAND_FAILED,
              concat("a kernel or another command failed with ",
                     opencl_error_name(execution_status), " (", execution_status,
                     "), so what it was to write is undefined; mend it and "
                     "run again, in a new workspace if the driver has lost this one"),
              execution_status);
}

}  // namespace zcopy::core
