// The entry point of zcopy/selftest.h.
#include "api/boundary.hpp"
#include "selftest/selftest.hpp"

using namespace zcopy::core;

zcopy_status zcopy_selftest(const char* report_path, const zcopy_selftest_options* options,
                            size_t* out_failures) {
  return guarded(__func__, out_failures, [&] {
    return selftest::run(non_null(report_path, "the report's path"), read_options(options));
  });
}
