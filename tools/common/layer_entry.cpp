#include "common/layer_entry.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace {

constexpr cl_uint kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);

struct Installed {
  cl_icd_dispatch table;
  cl_icd_dispatch hooks;  // Null where the layer changes nothing.
  bool is_interposed;
};

const Installed& install_once(const cl_icd_dispatch& target, bool is_interposed) {
  static const Installed installed = [&] {
    Installed layer{target, {}, is_interposed};
    // The program may close the library that the hooks call.
    if (Dl_info library; dladdr(reinterpret_cast<void*>(target.clFinish), &library) != 0)
      dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    zcopy::tools::install_layer(layer.table);
    std::array<void*, kEntries> before{}, after{};
    std::memcpy(before.data(), &target, sizeof target);
    std::memcpy(after.data(), &layer.table, sizeof target);
    std::ranges::transform(before, after, after.begin(),
                           [](void* old, void* now) { return now != old ? now : nullptr; });
    std::memcpy(&layer.hooks, after.data(), sizeof target);
    return layer;
  }();
  return installed;
}

}  // namespace

const cl_icd_dispatch& zcopy::tools::interpose_layer(const cl_icd_dispatch& library) {
  return install_once(library, true).table;
}

#define ZCOPY_LAYER_ENTRY extern "C" __attribute__((visibility("default"))) cl_int CL_API_CALL

ZCOPY_LAYER_ENTRY clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                 void* param_value, size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return zcopy::tools::answer(cl_layer_api_version{CL_LAYER_API_VERSION_100}, param_value_size,
                              param_value, param_value_size_ret);
}

// A process may have several loaders, as when a Python wheel brings its own. They all get the same
// hooks, which pass calls on through the first: a driver's handles work with any loader.
ZCOPY_LAYER_ENTRY clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                              cl_uint* num_entries_ret,
                              const cl_icd_dispatch** layer_dispatch_ret) {
  if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch_ret == nullptr) {
    return CL_INVALID_VALUE;
  }
  cl_icd_dispatch target{};
  std::memcpy(&target, target_dispatch, std::min<size_t>(num_entries, kEntries) * sizeof(void*));
  const Installed& layer = install_once(target, false);
  // Its calls go to a loader's own functions, which would lead back here.
  if (layer.is_interposed) return CL_INVALID_OPERATION;
  *num_entries_ret = kEntries;
  *layer_dispatch_ret = &layer.hooks;
  return CL_SUCCESS;
}

// Newer loaders look for this one alone. No property is defined yet.
ZCOPY_LAYER_ENTRY clInitLayerWithProperties(cl_uint num_entries,
                                            const cl_icd_dispatch* target_dispatch,
                                            cl_uint* num_entries_ret,
                                            const cl_icd_dispatch** layer_dispatch_ret,
                                            const cl_properties* properties) {
  if (properties != nullptr && *properties != 0) return CL_INVALID_PROPERTY;
  return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}
