// The pieces of work. Each compares its contenders on the device that zcopy would choose.
#pragma once

#include <string>

#include "comparison.hpp"

namespace zcopy::real_work {

// The weights have that many columns.
void compare_gemm(int side, int columns, const Settings& settings);
enum class Filters { kAll, kOnlyGrey };
void compare_filters(int width, int height, Filters filters, const Settings& settings);
// The folder holds what export_resnet.py and resnet_examples.py wrote.
void compare_resnet(const std::string& folder, const Settings& settings);

}  // namespace zcopy::real_work
