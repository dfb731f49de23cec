// Runs a program's tests.
#pragma once

namespace zcopy::test {

// Names the device, and fails if zcopy made a call that an imitated driver forbids.
int run_tests(int argc, char** argv);

}  // namespace zcopy::test
