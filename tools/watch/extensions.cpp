// The functions that a program looks up by name. Each is followed, or harmless, or unknown.
#include <algorithm>
#include <map>
#include <set>

#include "watch/command_buffers.hpp"
#include "watch/relay.hpp"
#include "watch/tool.hpp"

namespace zcopy::watch {
namespace {

#define ZCOPY_EVENT_TYPES cl_uint, const cl_event*, cl_event*
#define ZCOPY_EVENTS cl_uint waits, const cl_event *wait_list, cl_event *event

using UsmProperties = const cl_properties*;

// The host may use host and shared USM with no map, as it may fine-grained SVM.
void* allocate_host_usm(void* (*drivers)(cl_context, UsmProperties, size_t, cl_uint, cl_int*),
                        cl_context context, UsmProperties list, size_t bytes, cl_uint alignment,
                        cl_int* code) {
  return allocate_shared("clHostMemAllocINTEL",
                         {"USM", context, bytes, CL_MEM_SVM_FINE_GRAIN_BUFFER},
                         [&] { return drivers(context, list, bytes, alignment, code); });
}

template <bool IsShared>
void* allocate_usm(void* (*drivers)(cl_context, cl_device_id, UsmProperties, size_t, cl_uint,
                                    cl_int*),
                   cl_context context, cl_device_id device, UsmProperties list, size_t bytes,
                   cl_uint alignment, cl_int* code) {
  return allocate_shared(
      IsShared ? "clSharedMemAllocINTEL" : "clDeviceMemAllocINTEL",
      {"USM", context, bytes, IsShared ? CL_MEM_SVM_FINE_GRAIN_BUFFER : cl_mem_flags{}},
      [&] { return drivers(context, device, list, bytes, alignment, code); });
}

template <bool Waits>
cl_int free_usm(cl_int (*drivers)(cl_context, void*), cl_context context, void* pointer) {
  if (const auto memory = forget_shared(pointer))
    tool->destroy(Waits ? "clMemBlockingFreeINTEL" : "clMemFreeINTEL", *memory, Waits);
  return drivers(context, pointer);
}

cl_int set_usm_argument(SetPointer drivers, cl_kernel kernel, cl_uint index, const void* pointer) {
  return tool->set_pointer(drivers, kernel, index, pointer);
}

cl_int copy_usm(CopyShared drivers, cl_command_queue queue, cl_bool blocks, void* to,
                const void* from, size_t bytes, ZCOPY_EVENTS) {
  return copy_shared("clEnqueueMemcpyINTEL", drivers, {queue, waits, wait_list, event}, blocks, to,
                     from, bytes);
}

cl_int fill_usm(cl_int (*drivers)(cl_command_queue, void*, const void*, size_t, size_t,
                                  ZCOPY_EVENT_TYPES),
                cl_command_queue queue, void* to, const void* pattern, size_t pattern_bytes,
                size_t bytes, ZCOPY_EVENTS) {
  return fill_shared(command_of("clEnqueueMemFillINTEL", Command::Type::kCopy, drivers, queue, to,
                                pattern, pattern_bytes, bytes, waits, wait_list, event),
                     to, bytes);
}

cl_int set_usm(cl_int (*drivers)(cl_command_queue, void*, cl_int, size_t, ZCOPY_EVENT_TYPES),
               cl_command_queue queue, void* to, cl_int value, size_t bytes, ZCOPY_EVENTS) {
  return fill_shared(command_of("clEnqueueMemsetINTEL", Command::Type::kCopy, drivers, queue, to,
                                value, bytes, waits, wait_list, event),
                     to, bytes);
}

template <class Hint>
cl_int hint_usm(cl_int (*drivers)(cl_command_queue, const void*, size_t, Hint, ZCOPY_EVENT_TYPES),
                cl_command_queue queue, const void* pointer, size_t bytes, Hint hint,
                ZCOPY_EVENTS) {
  return tool->run(command_of("a hint about USM", Command::Type::kHint, drivers, queue, pointer,
                              bytes, hint, waits, wait_list, event));
}

template <Command::Type Type>
cl_int hand_objects_over(cl_int (*drivers)(cl_command_queue, cl_uint, const cl_mem*,
                                           ZCOPY_EVENT_TYPES),
                         cl_command_queue queue, cl_uint count, const cl_mem* objects,
                         ZCOPY_EVENTS) {
  return hand_over(command_of(Type == Command::Type::kAcquire ? "an acquire" : "a release", Type,
                              drivers, queue, count, objects, waits, wait_list, event),
                   count, objects);
}

cl_command_queue create_queue(cl_command_queue (*drivers)(cl_context, cl_device_id,
                                                          const cl_properties*, cl_int*),
                              cl_context context, cl_device_id device, const cl_properties* list,
                              cl_int* code) {
  cl_command_queue queue = drivers(context, device, list, code);
  if (queue != nullptr) tool->add_queue(queue);
  return queue;
}

void* followed_function(std::string_view name, void* drivers) {
  constexpr void* (*kAcquire)(void*) = Relay<hand_objects_over<Command::Type::kAcquire>>::to;
  constexpr void* (*kRelease)(void*) = Relay<hand_objects_over<Command::Type::kRelease>>::to;
  const std::map<std::string_view, void* (*)(void*)> relays{
      {"clHostMemAllocINTEL", Relay<allocate_host_usm>::to},
      {"clSharedMemAllocINTEL", Relay<allocate_usm<true>>::to},
      {"clDeviceMemAllocINTEL", Relay<allocate_usm<false>>::to},
      {"clMemFreeINTEL", Relay<free_usm<false>>::to},
      {"clMemBlockingFreeINTEL", Relay<free_usm<true>>::to},
      {"clSetKernelArgMemPointerINTEL", Relay<set_usm_argument>::to},
      {"clEnqueueMemcpyINTEL", Relay<copy_usm>::to},
      {"clEnqueueMemFillINTEL", Relay<fill_usm>::to},
      {"clEnqueueMemsetINTEL", Relay<set_usm>::to},
      {"clEnqueueMigrateMemINTEL", Relay<hint_usm<cl_bitfield>>::to},
      {"clEnqueueMemAdviseINTEL", Relay<hint_usm<cl_uint>>::to},
      {"clCreateCommandQueueWithPropertiesKHR", Relay<create_queue>::to},
      {"clEnqueueAcquireExternalMemObjectsKHR", kAcquire},
      {"clEnqueueReleaseExternalMemObjectsKHR", kRelease},
      {"clEnqueueAcquireEGLObjectsKHR", kAcquire},
      {"clEnqueueReleaseEGLObjectsKHR", kRelease},
      {"clEnqueueAcquireVA_APIMediaSurfacesINTEL", kAcquire},
      {"clEnqueueReleaseVA_APIMediaSurfacesINTEL", kRelease}};
  return relays.contains(name) ? relays.at(name)(drivers) : nullptr;
}

// Queries, and functions that make what the layer recognises as made elsewhere when it meets it.
bool is_harmless(std::string_view name) {
  const std::set<std::string_view> makers{"clImportMemoryARM",
                                          "clCreateBufferNV",
                                          "clCreateBufferWithPropertiesINTEL",
                                          "clCreateFromEGLImageKHR",
                                          "clCreateFromVA_APIMediaSurfaceINTEL",
                                          "clCreateProgramWithILKHR",
                                          "clCreateSemaphoreWithPropertiesKHR",
                                          "clRetainSemaphoreKHR",
                                          "clReleaseSemaphoreKHR"};
  return name.starts_with("clGet") || name.starts_with("clIcd") || makers.contains(name);
}

struct Unknown {
  AnyFunction function;
  std::string name;
};

constexpr size_t kMostUnknown = 256;
auto& unknown_mutex = *new Mutex;
auto& unknown_functions = *new std::array<Unknown, kMostUnknown>();

[[gnu::noinline]] uintptr_t call_unknown(const Unknown& unknown, ZCOPY_WORDS(uintptr_t)) {
  distrust_command_buffer(pointer_to(a0));
  uintptr_t result = 0;
  tool->call_unknown(unknown.name.c_str(), pointer_to(a0),
                     [&] { result = unknown.function(ZCOPY_WORDS()); });
  return result;
}

template <size_t... Slots>
constexpr std::array<AnyFunction, kMostUnknown> entries_of(
    std::index_sequence<Slots...> /*slots*/) {
  return {[](ZCOPY_WORDS(uintptr_t)) {
    return call_unknown(unknown_functions[Slots], ZCOPY_WORDS());
  }...};
}

void* unknown_function(const char* name, void* drivers) {
  static constexpr auto kEntries = entries_of(std::make_index_sequence<kMostUnknown>());
  const auto function = reinterpret_cast<AnyFunction>(drivers);
  std::unique_lock lock(unknown_mutex);
  const auto slot = std::ranges::find_if(unknown_functions, [&](const Unknown& unknown) {
    return unknown.function == nullptr || (unknown.function == function && unknown.name == name);
  });
  if (slot == unknown_functions.end()) {
    lock.unlock();
    // Its calls will not be seen, so this one stands for them.
    tool->call_unknown(name, nullptr, [] {});
    return drivers;
  }
  if (slot->function == nullptr) *slot = {function, name};
  return reinterpret_cast<void*>(kEntries.at(slot - unknown_functions.begin()));
}

// Some drivers also hand out core functions by name.
void* core_function(std::string_view name) {
#define ZCOPY_MATCH_CORE(function) \
  if (name == #function) return reinterpret_cast<void*>(hooked->function);
  ZCOPY_HOOKED_FUNCTIONS(ZCOPY_MATCH_CORE)
  return nullptr;
}

void* function_named(cl_platform_id platform, const char* name, void* drivers) {
  if (name == nullptr) return drivers;
  if (void* own = tool->own_function(name)) return own;
  if (drivers == nullptr) return nullptr;
  if (void* relay = followed_function(name, drivers)) return relay;
  if (void* core = core_function(name)) return core;
  if (is_harmless(name)) return drivers;
  void* relay =
      tool->unpacks_command_buffers() ? command_buffer_function(platform, name, drivers) : nullptr;
  return relay != nullptr ? relay : unknown_function(name, drivers);
}

}  // namespace

void install_extension_hooks(cl_icd_dispatch& table) {
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    return function_named(platform, name,
                          next.clGetExtensionFunctionAddressForPlatform(platform, name));
  };
  table.clGetExtensionFunctionAddress = [](const char* name) {
    return function_named(nullptr, name, next.clGetExtensionFunctionAddress(name));
  };
}

}  // namespace zcopy::watch
