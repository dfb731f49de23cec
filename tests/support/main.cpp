// Names the device, and fails if zcopy made a call that an imitated driver forbids.
#include "support/fixture.hpp"

int main(int argc, char** argv) {
  using namespace zcopy::test;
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
