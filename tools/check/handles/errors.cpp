#include "check/handles/errors.hpp"

#include "common/text.hpp"

namespace zcopy::checker {

std::string error_name(cl_int code) {
  switch (code) {
#define ZCOPY_ERROR(name) \
  case name:              \
    return #name
    ZCOPY_ERROR(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ZCOPY_ERROR(CL_OUT_OF_RESOURCES);
    ZCOPY_ERROR(CL_OUT_OF_HOST_MEMORY);
    ZCOPY_ERROR(CL_MEM_COPY_OVERLAP);
    ZCOPY_ERROR(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    ZCOPY_ERROR(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ZCOPY_ERROR(CL_INVALID_VALUE);
    ZCOPY_ERROR(CL_INVALID_CONTEXT);
    ZCOPY_ERROR(CL_INVALID_MEM_OBJECT);
    ZCOPY_ERROR(CL_INVALID_ARG_INDEX);
    ZCOPY_ERROR(CL_INVALID_ARG_VALUE);
    ZCOPY_ERROR(CL_INVALID_ARG_SIZE);
    ZCOPY_ERROR(CL_INVALID_KERNEL_ARGS);
    ZCOPY_ERROR(CL_INVALID_WORK_GROUP_SIZE);
    ZCOPY_ERROR(CL_INVALID_WORK_ITEM_SIZE);
    ZCOPY_ERROR(CL_INVALID_GLOBAL_WORK_SIZE);
    ZCOPY_ERROR(CL_INVALID_EVENT_WAIT_LIST);
    ZCOPY_ERROR(CL_INVALID_OPERATION);
#undef ZCOPY_ERROR
    default:
      return tools::text("error ", code);
  }
}

void note_failure(const Use& use, cl_int code) {
  report(Kind::kFailedCall, Subject{.type = "call", .created = use.where}, use,
         tools::text(use.command, " failed with ", error_name(code)));
}

}  // namespace zcopy::checker
