// The steps of zcopy_selftest, in order.
#pragma once

#include <zcopy/selftest.h>

#include <cstddef>

namespace zcopy::core::selftest {

// Returns the number of steps that failed.
size_t run(const char* report_path, const zcopy_selftest_options& options);

}  // namespace zcopy::core::selftest
