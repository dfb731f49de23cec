// A loader layer that makes an in-place driver behave like others. ZCOPY_TEST_DRIVER=mirror starts
// it with every host-pointer buffer copied; old-and-slow adds OpenCL 1.2 and delayed commands,
// and vendors adds their extensions. eager is a GPU that reads a write's source at once.
// drops-write-backs, crashes and hangs are for the selftest to survive, and any other value names
// one of personalities.cpp.
#include "layer/layer.hpp"

#include <cstdlib>
#include <string_view>

namespace zcopy::test {

namespace {

cl_icd_dispatch installed;

// Functions of extensions that the checker must follow, or must not know, and that PoCL lacks.
void* function_for_checker(std::string_view name) {
  if (name == "clCreateCommandQueueWithPropertiesKHR")
    return reinterpret_cast<void*>(installed.clCreateCommandQueueWithProperties);
  if (name == "clEnqueueMysteryTEST")
    return reinterpret_cast<void*>(installed.clEnqueueMarkerWithWaitList);
  const auto acquire = [](cl_command_queue queue, cl_uint, const cl_mem*, cl_uint waits,
                          const cl_event* wait_list, cl_event* event) {
    return installed.clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
  };
  return name == "clEnqueueAcquireEGLObjectsKHR" ? reinterpret_cast<void*>(+acquire) : nullptr;
}

}  // namespace

LayerControl& control() {
  static LayerControl instance;
  return instance;
}

}  // namespace zcopy::test

void zcopy::tools::install_layer(cl_icd_dispatch& table) {
  using namespace zcopy::test;
  const char* driver = std::getenv("ZCOPY_TEST_DRIVER");
  if (driver != nullptr && std::string_view(driver) == "mirror") control().copies = Copies::kAll;
  if (driver != nullptr && std::string_view(driver) == "eager")
    control().copies = Copies::kAtFirstLaunch;
  if (driver != nullptr && std::string_view(driver) == "old-and-slow") {
    control().copies = Copies::kAll;
    control().only_opencl_1_2 = true;
    control().delay_us = 200;
  }
  if (driver != nullptr && std::string_view(driver) == "vendors") {
    control().copies = Copies::kAll;
    control().extensions =
        "cl_khr_external_memory_dma_buf cl_qcom_dmabuf_host_ptr cl_nv_create_buffer "
        "cl_arm_import_memory_host cl_intel_mem_force_host_memory";
  }
  for (const auto& [name, lie] : {std::pair("drops-write-backs", Lie::kDropsWriteBacks),
                                  {"crashes", Lie::kCrashesInSvm},
                                  {"hangs", Lie::kHangsInSvm}}) {
    if (driver != nullptr && std::string_view(driver) == name) {
      control().copies = Copies::kAll;
      control().lie = lie;
    }
  }
  if (driver != nullptr) control().personality = driver;
  const cl_icd_dispatch real = table;
  mirror::install(table);
  launches::install(table);
  personalities::install(table);
  extensions::install(table, real);
  semaphores::install(table);
  recordings::install(table);
  limits::install(table);
  lies::install(table);
  faults::install(table);

  installed = table;
  static const auto next = table.clGetExtensionFunctionAddressForPlatform;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    if (void* function = function_for_checker(name)) return function;
    return std::string_view(name) == kLayerControlName ? &control() : next(platform, name);
  };
}
