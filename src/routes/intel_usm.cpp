// A host allocation of cl_intel_unified_shared_memory.
#include "memory/pointer_memory.hpp"
#include "routes/route.hpp"

namespace zcopy::core {
namespace intel_usm {

unsigned sources(const Device& device) {
  cl_bitfield capabilities = 0;
  if (device.has_extension("cl_intel_unified_shared_memory")) {
    clGetDeviceInfo(device.id, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, sizeof capabilities,
                    &capabilities, nullptr);
  }
  return capabilities != 0 ? kNew : 0;
}

Verdict judge(const Site& /*site*/, const Request& /*request*/) {
  return {ZCOPY_IN_PLACE, kCoherent};
}

MemoryPtr create(const Site& site, const Request& request, zcopy_placement /*placement*/) {
  const Device& device = site.device;
  const auto set_argument =
      device.function<PointerMemory::SetArgument>("clSetKernelArgMemPointerINTEL");
  const auto free = [context = Context::retain(site.context),
                     function = device.function<clMemFreeINTEL_fn>("clMemFreeINTEL")](void* block) {
    function(context.get(), block);
  };
  const std::shared_ptr<void> block(
      checked("clHostMemAllocINTEL", device.function<clHostMemAllocINTEL_fn>("clHostMemAllocINTEL"),
              site.context, nullptr, request.bytes, 0U),
      free);
  auto memory = std::make_unique<PointerMemory>(block.get(), set_argument);
  memory->keep = block;
  return memory;
}

}  // namespace intel_usm

extern constexpr Route kIntelUsm{"intel-usm", intel_usm::sources, intel_usm::judge,
                                 intel_usm::create};

}  // namespace zcopy::core
