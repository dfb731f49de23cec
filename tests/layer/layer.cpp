// A loader layer that makes an in-place driver behave like others. ZCOPY_TEST_DRIVER=mirror starts
// it with every host-pointer buffer copied.
#include "layer/layer.hpp"

#include <cstdlib>
#include <string_view>

namespace zcopy::test {

LayerControl& control() {
  static LayerControl instance;
  return instance;
}

}  // namespace zcopy::test

void zcopy::tools::install_layer(cl_icd_dispatch& table) {
  using namespace zcopy::test;
  const char* driver = std::getenv("ZCOPY_TEST_DRIVER");
  if (driver != nullptr && std::string_view(driver) == "mirror") control().copies = Copies::kAll;
  install_mirror(table);

  static const auto next = table.clGetExtensionFunctionAddressForPlatform;
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    return std::string_view(name) == kLayerControlName ? &control() : next(platform, name);
  };
}
