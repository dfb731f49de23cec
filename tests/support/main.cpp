// In a unit of its own, so that a test program may have another main.
#include "support/run_tests.hpp"

int main(int argc, char** argv) { return zcopy::test::run_tests(argc, argv); }
