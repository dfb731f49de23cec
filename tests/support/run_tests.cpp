#include "support/run_tests.hpp"

#include "support/fixture.hpp"

int zcopy::test::run_tests(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  try {
    std::cout << "device: " << checked_device_name() << std::endl;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  const int result = RUN_ALL_TESTS();
  if (layer() == nullptr || layer()->violations == 0) return result;
  std::cerr << "zcopy made calls that the imitated driver forbids\n";
  return 1;
}
