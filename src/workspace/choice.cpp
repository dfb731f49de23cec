#include "workspace/choice.hpp"

#include <algorithm>

#include "memory/cl_memory.hpp"
#include "memory/host_block.hpp"
#include "memory/host_memory.hpp"

namespace zcopy::core {
namespace {

Choice measured_choice(Workspace& workspace, const Request& request) {
  const Device& device = workspace.device();
  Probe& probe = workspace.probe();
  const size_t alignment = alignment_of(request.host);

  if (!probe.wraps_in_place(alignment, request.bytes)) {
    if (!probe.wraps_in_place(page_size(), page_size())) {
      return {ZCOPY_MIRRORED,
              "this driver keeps a device copy of any wrapped memory; wrap or bind once and reuse "
              "it, so that only the bytes that changed hands move"};
    }
    return {ZCOPY_MIRRORED,
            concat("this driver keeps a device copy of ", request.bytes, " bytes aligned to ",
                   alignment,
                   "; it works in place on memory from zcopy_host_allocate whose size is "
                   "a multiple of ",
                   page_size())};
  }

  const size_t stated = request.policy.kernel_alignment;
  const size_t needed =
      std::min({stated != 0 ? stated : device.base_alignment, device.base_alignment, page_size()});
  if (alignment < needed) {
    return {ZCOPY_STAGED,
            concat("the pointer is aligned to ", alignment, " bytes and kernels may assume ",
                   needed, "; allocate with zcopy_host_allocate, or set kernel_alignment to ",
                   alignment, " if your kernels need no more")};
  }
  return {ZCOPY_IN_PLACE, "the driver was measured to use such memory directly"};
}

Choice any_choice(Workspace& workspace, const Request& request) {
  if (request.bytes == 0) return {ZCOPY_IN_PLACE, "the buffer is empty, so nothing moves"};
  if (request.policy.force_staging) {
    return {ZCOPY_STAGED,
            "staging is forced; clear force_staging and ZCOPY_FORCE_STAGING to share the memory"};
  }
  if (request.unshareable != nullptr) return {ZCOPY_STAGED, request.unshareable};
  try {
    return measured_choice(workspace, request);
  } catch (const Error& error) {
    return {ZCOPY_STAGED, concat("the driver could not be measured: ", error.what())};
  }
}

Choice allowed(Choice choice, const Policy& policy) {
  if (policy.require_in_place && choice.placement != ZCOPY_IN_PLACE) {
    fail(ZCOPY_ERROR_NOT_IN_PLACE,
         "require_in_place is set, but the bytes would be copied: ", choice.reason);
  }
  return choice;
}

}  // namespace

void check_size(const Device& device, size_t bytes) {
  if (bytes > device.max_allocation) {
    fail(ZCOPY_ERROR_TOO_LARGE, bytes, " bytes are more than the limit of ", device.max_allocation,
         " for one buffer on ", device.name, "; split the data over several buffers");
  }
}

Choice choose(Workspace& workspace, const Request& request) {
  check_size(workspace.device(), request.bytes);
  return allowed(any_choice(workspace, request), request.policy);
}

Backing make_backing(Workspace& workspace, const Request& request) {
  Choice choice = choose(workspace, request);
  if (request.bytes == 0) return {std::move(choice), nullptr};
  const cl_mem_flags flags = mem_flags(request.device_access);

  if (choice.placement != ZCOPY_STAGED) {
    try {
      Mem mem = create_buffer(workspace.context(), flags | CL_MEM_USE_HOST_PTR, request.bytes,
                              request.host);
      const bool in_place = choice.placement == ZCOPY_IN_PLACE;
      // Kernels get the driver's copy, so the pointer's alignment does not matter to them.
      if (!in_place) workspace.device().tell_checker(mem.get(), ZCOPY_CHECK_MISALIGNED_POINTER);
      if (!in_place && request.has_contents) workspace.counters().bytes_uploaded += request.bytes;
      return {std::move(choice),
              make_shared_memory(std::move(mem), request.host, request.device_access, in_place)};
    } catch (const Error& error) {
      choice = allowed({ZCOPY_STAGED, concat("the driver would not share it: ", error.what())},
                       request.policy);
    }
  }

  Mem mem = request.has_contents ? create_buffer(workspace.context(), flags | CL_MEM_COPY_HOST_PTR,
                                                 request.bytes, request.host)
                                 : create_buffer(workspace.context(), flags, request.bytes);
  if (request.has_contents) {
    workspace.counters().bytes_copied += request.bytes;
    workspace.counters().bytes_uploaded += request.bytes;
  }
  return {std::move(choice),
          make_staged_memory(std::move(mem), request.host, request.device_access)};
}

}  // namespace zcopy::core
