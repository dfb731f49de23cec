// The text of versions and enumerations.
#include <zcopy/zcopy.h>

#include "routes/route.hpp"

#define ZCOPY_TEXT(value) #value
#define ZCOPY_EXPANDED_TEXT(value) ZCOPY_TEXT(value)

// The names are those of the values from zero on.
static const char* name_of(unsigned value, std::initializer_list<const char*> names) {
  return value < names.size() ? names.begin()[value] : "unknown";
}

const char* zcopy_version(void) {
  return ZCOPY_EXPANDED_TEXT(ZCOPY_VERSION_MAJOR.ZCOPY_VERSION_MINOR.ZCOPY_VERSION_PATCH);
}

const char* zcopy_status_name(zcopy_status status) {
  // clang-format off
  return name_of(status, {
      "ZCOPY_OK", "ZCOPY_ERROR_INVALID_ARGUMENT", "ZCOPY_ERROR_NULL_POINTER",
      "ZCOPY_ERROR_TOO_LARGE", "ZCOPY_ERROR_OUT_OF_RANGE", "ZCOPY_ERROR_UNKNOWN_NAME",
      "ZCOPY_ERROR_NOT_MAPPED", "ZCOPY_ERROR_MAPPED", "ZCOPY_ERROR_IN_RUN",
      "ZCOPY_ERROR_NOT_IN_RUN", "ZCOPY_ERROR_COMMAND_FAILED", "ZCOPY_ERROR_NO_DEVICE",
      "ZCOPY_ERROR_OVERLAP", "ZCOPY_ERROR_NOT_IN_PLACE", "ZCOPY_ERROR_OUT_OF_MEMORY",
      "ZCOPY_ERROR_UNSUPPORTED", "ZCOPY_ERROR_RELEASED", "ZCOPY_ERROR_WRONG_OWNER",
      "ZCOPY_ERROR_FORKED", "ZCOPY_ERROR_OPENCL", "ZCOPY_ERROR_INTERNAL", "ZCOPY_ERROR_FILE"});
  // clang-format on
}

const char* zcopy_access_name(zcopy_access access) {
  return name_of(access, {"unknown", "read", "write", "read-write", "overwrite"});
}

const char* zcopy_placement_name(zcopy_placement placement) {
  return name_of(placement, {"unknown", "in place", "mirrored", "staged", "device only"});
}

const char* zcopy_use_name(zcopy_use use) {
  return name_of(use, {"general", "streamed", "read-back", "reused", "intermediate"});
}

const char* zcopy_route_name(zcopy_route route) {
  const zcopy::core::Route* found = zcopy::core::find_route(route);
  return found != nullptr ? found->name : name_of(route, {"auto"});
}

const char* zcopy_transfer_name(zcopy_transfer transfer) {
  return name_of(transfer, {"unknown", "shared", "migrated", "bounced"});
}

const char* zcopy_owner_name(zcopy_owner owner) {
  return name_of(owner, {"none", "device", "host"});
}

const char* zcopy_opencl_error_name(cl_int code) { return zcopy::core::opencl_error_name(code); }
