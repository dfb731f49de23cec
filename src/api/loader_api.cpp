// The entry points of zcopy/loader.h.
#include "api/boundary.hpp"

using namespace zcopy::core;

zcopy_status zcopy_load_opencl(const char** out_source) {
  const char* unwanted = nullptr;
  return guarded(__func__, out_source != nullptr ? out_source : &unwanted,
                 [] { return load_opencl().c_str(); });
}

zcopy_status zcopy_use_opencl_library(const char* name) {
  return guarded(__func__, [&] {
    if (*non_null(name, "the library's name") == '\0')
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the library's name is empty; give a name or a path");
    use_opencl_library(name);
  });
}

zcopy_status zcopy_use_opencl_functions(zcopy_function_finder find, void* user_data) {
  return guarded(__func__, [&] {
    non_null(find, "the function that finds the others");
    use_opencl_functions([&](const char* name) { return find(name, user_data); },
                         "the program's own list");
  });
}

void* zcopy_opencl_function(const char* name) {
  void* address = nullptr;
  const zcopy_status status =
      guarded(__func__, &address, [&] { return opencl_function(non_null(name, "the name")); });
  return status == ZCOPY_OK ? address : nullptr;
}
