#include "base/error.hpp"

#include <array>
#include <cstdio>

namespace zcopy::core {

void append(std::string& text, const void* address) {
  std::array<char, 24> digits{};
  std::snprintf(digits.data(), digits.size(), "%p", address);
  text += digits.data();
}

const char* opencl_error_name(cl_int code) {
#define N(name) std::pair<cl_int, const char*>(CL_##name, "CL_" #name)
  // clang-format off
  static constexpr std::array kNames{
      N(SUCCESS), N(DEVICE_NOT_FOUND), N(DEVICE_NOT_AVAILABLE), N(COMPILER_NOT_AVAILABLE),
      N(MEM_OBJECT_ALLOCATION_FAILURE), N(OUT_OF_RESOURCES), N(OUT_OF_HOST_MEMORY),
      N(PROFILING_INFO_NOT_AVAILABLE), N(MEM_COPY_OVERLAP), N(IMAGE_FORMAT_MISMATCH),
      N(IMAGE_FORMAT_NOT_SUPPORTED), N(BUILD_PROGRAM_FAILURE), N(MAP_FAILURE),
      N(MISALIGNED_SUB_BUFFER_OFFSET), N(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      N(COMPILE_PROGRAM_FAILURE), N(LINKER_NOT_AVAILABLE), N(LINK_PROGRAM_FAILURE),
      N(DEVICE_PARTITION_FAILED), N(KERNEL_ARG_INFO_NOT_AVAILABLE), N(INVALID_VALUE),
      N(INVALID_DEVICE_TYPE), N(INVALID_PLATFORM), N(INVALID_DEVICE), N(INVALID_CONTEXT),
      N(INVALID_QUEUE_PROPERTIES), N(INVALID_COMMAND_QUEUE), N(INVALID_HOST_PTR),
      N(INVALID_MEM_OBJECT), N(INVALID_IMAGE_FORMAT_DESCRIPTOR), N(INVALID_IMAGE_SIZE),
      N(INVALID_SAMPLER), N(INVALID_BINARY), N(INVALID_BUILD_OPTIONS), N(INVALID_PROGRAM),
      N(INVALID_PROGRAM_EXECUTABLE), N(INVALID_KERNEL_NAME), N(INVALID_KERNEL_DEFINITION),
      N(INVALID_KERNEL), N(INVALID_ARG_INDEX), N(INVALID_ARG_VALUE), N(INVALID_ARG_SIZE),
      N(INVALID_KERNEL_ARGS), N(INVALID_WORK_DIMENSION), N(INVALID_WORK_GROUP_SIZE),
      N(INVALID_WORK_ITEM_SIZE), N(INVALID_GLOBAL_OFFSET), N(INVALID_EVENT_WAIT_LIST),
      N(INVALID_EVENT), N(INVALID_OPERATION), N(INVALID_GL_OBJECT), N(INVALID_BUFFER_SIZE),
      N(INVALID_MIP_LEVEL), N(INVALID_GLOBAL_WORK_SIZE), N(INVALID_PROPERTY),
      N(INVALID_IMAGE_DESCRIPTOR), N(INVALID_COMPILER_OPTIONS), N(INVALID_LINKER_OPTIONS),
      N(INVALID_DEVICE_PARTITION_COUNT), N(INVALID_PIPE_SIZE), N(INVALID_DEVICE_QUEUE),
      N(INVALID_SPEC_ID), N(MAX_SIZE_RESTRICTION_EXCEEDED), N(PLATFORM_NOT_FOUND_KHR)};
  // clang-format on
#undef N
  for (const auto& [known, name] : kNames) {
    if (known == code) return name;
  }
  return code == kNvidiaKernelCrashed ? "NVIDIA's code for an illegal memory access" : "unknown";
}

Failure current_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return {error.status(), error.what(), error.opencl_code()};
  } catch (const std::bad_alloc&) {
    return {ZCOPY_ERROR_OUT_OF_MEMORY, "the host is out of memory; free some and try again"};
  } catch (const std::exception& error) {
    return {ZCOPY_ERROR_INTERNAL, error.what()};
  } catch (...) {
    return {ZCOPY_ERROR_INTERNAL, "a callback or the driver threw an exception"};
  }
}

void fail_promise(std::string_view what) {
  fail(ZCOPY_ERROR_OPENCL, "the driver broke a promise of OpenCL's: ", what,
       "; report that to its maker, and try ZCOPY_FORCE_STAGING=1");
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
