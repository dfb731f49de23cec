// Names the device, and refuses to test if a layer that was asked for did not load: the loader
// ignores a bad OPENCL_LAYERS without a word.
#include "support/fixture.hpp"

int main(int argc, char** argv) {
  using namespace zcopy::test;
  ::testing::InitGoogleMock(&argc, argv);
  try {
    const char* device = shared_workspace().device_name();
    std::cout << "device: " << device << std::endl;
    if (std::getenv("ZCOPY_TEST_DRIVER") != nullptr && layer() == nullptr) {
      throw std::runtime_error("the test layer is not loaded; check OPENCL_LAYERS and the loader");
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  const int result = RUN_ALL_TESTS();
  if (layer() == nullptr || layer()->violations == 0) return result;
  std::cerr << "zcopy made calls that the imitated driver forbids\n";
  return 1;
}
