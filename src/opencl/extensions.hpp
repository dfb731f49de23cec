// The Khronos header of extensions.
#pragma once

#include <zcopy/base.h>

// After base.h, which chooses the OpenCL version.
#include <CL/cl_ext.h>
