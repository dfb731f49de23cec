#include "common/layer_entry.hpp"

#include <algorithm>

#define ZCOPY_LAYER_ENTRY extern "C" __attribute__((visibility("default"))) cl_int CL_API_CALL

ZCOPY_LAYER_ENTRY clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                 void* param_value, size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return zcopy::tools::answer(cl_layer_api_version{CL_LAYER_API_VERSION_100}, param_value_size,
                              param_value, param_value_size_ret);
}

ZCOPY_LAYER_ENTRY clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                              cl_uint* num_entries_ret,
                              const cl_icd_dispatch** layer_dispatch_ret) {
  static cl_icd_dispatch table;
  static bool installed = false;
  if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch_ret == nullptr) {
    return CL_INVALID_VALUE;
  }
  // Listed twice, or loaded by a second loader, the layer would call itself.
  if (installed) return CL_INVALID_OPERATION;
  installed = true;
  const size_t entries = std::min<size_t>(num_entries, sizeof table / sizeof(void*));
  std::memcpy(&table, target_dispatch, entries * sizeof(void*));
  zcopy::tools::install_layer(table);
  *num_entries_ret = static_cast<cl_uint>(entries);
  *layer_dispatch_ret = &table;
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
