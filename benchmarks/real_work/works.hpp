// The pieces of work. Each compares its contenders on the device that zcopy would choose.
#pragma once

#include <string>

#include "comparison.hpp"

namespace zcopy::real_work {

void compare_gemm(int side, const Settings& settings);
void compare_filters(int width, int height, const Settings& settings);
// The folder holds what export_resnet.py and resnet_examples.py wrote.
void compare_resnet(const std::string& folder, const Settings& settings);

}  // namespace zcopy::real_work
