// Calls whose effects the checker cannot follow, and the function that it offers to programs.
#include <algorithm>

#include "check/command.hpp"
#include "check/kernels.hpp"
#include "check/layer.hpp"

// After the layer's header, which chooses the OpenCL version.
#include <zcopy/check.h>

namespace zcopy::checker {
namespace {

static_assert(1U << static_cast<unsigned>(Kind::kKernelCrash) == ZCOPY_CHECK_KERNEL_CRASH);

enum class Effect { kUnknownWork, kSemaphore, kKernelArgument };

struct Extension {
  AnyFunction function;
  Effect effect;
};

constexpr size_t kMostExtensions = 64;
std::array<Extension, kMostExtensions> extensions;

void apply(Effect effect, uintptr_t first_argument) {
  const Lock lock(state().mutex);
  if (effect == Effect::kKernelArgument)
    return make_opaque(reinterpret_cast<cl_kernel>(pointer_to(first_argument)));
  state().order.has_semaphores |= effect == Effect::kSemaphore;
  expect_anything();
}

template <size_t Slot>
uintptr_t call_extension(ZCOPY_WORDS(uintptr_t)) {
  apply(extensions[Slot].effect, a0);
  return extensions[Slot].function(ZCOPY_WORDS());
}

template <size_t... Slots>
constexpr auto callers_of(std::index_sequence<Slots...>) {
  return std::array<AnyFunction, kMostExtensions>{call_extension<Slots>...};
}

std::optional<Effect> effect_of(std::string_view name) {
  if (name.starts_with("clSetKernel")) return Effect::kKernelArgument;
  if (name.starts_with("clEnqueue"))
    return name.find("Semaphore") != name.npos ? Effect::kSemaphore : Effect::kUnknownWork;
  if (name.find("Free") != name.npos) return Effect::kUnknownWork;
  return std::nullopt;
}

void ignore_findings(cl_mem mem, cl_uint kinds) {
  const auto object = find_object(mem);
  if (!object) return;
  object->subject->ignored |= kinds;
  const Lock lock(state().mutex);
  if ((kinds & ZCOPY_CHECK_OVERLAPPING_BUFFERS) != 0) object->family->is_retired = true;
}

void* extension_function(cl_platform_id platform, const char* name) {
  if (name != nullptr && std::string_view(name) == ZCOPY_CHECK_IGNORE_NAME)
    return reinterpret_cast<void*>(zcopy_check_ignore_function{ignore_findings});
  void* real = next.clGetExtensionFunctionAddressForPlatform(platform, name);
  const auto effect = real != nullptr ? effect_of(name) : std::nullopt;
  if (!effect) return real;

  static constexpr auto kCallers = callers_of(std::make_index_sequence<kMostExtensions>());
  const auto function = reinterpret_cast<AnyFunction>(real);
  const Lock lock(state().mutex);
  const auto slot = std::ranges::find_if(extensions, [&](const Extension& extension) {
    return extension.function == function || extension.function == nullptr;
  });
  if (slot == extensions.end()) return real;
  if (slot->function == nullptr) *slot = {function, *effect};
  return reinterpret_cast<void*>(kCallers.at(slot - extensions.begin()));
}

template <auto Function>
void hook_unknown_work(cl_icd_dispatch& table) {
  table.*Function = [](auto... all) {
    apply(Effect::kUnknownWork, 0);
    return (next.*Function)(all...);
  };
}

}  // namespace

void install_extension_hooks(cl_icd_dispatch& table) {
  table.clGetExtensionFunctionAddressForPlatform = extension_function;
  hook_unknown_work<&cl_icd_dispatch::clEnqueueNativeKernel>(table);
  hook_unknown_work<&cl_icd_dispatch::clEnqueueAcquireGLObjects>(table);
  hook_unknown_work<&cl_icd_dispatch::clEnqueueReleaseGLObjects>(table);
}

}  // namespace zcopy::checker
