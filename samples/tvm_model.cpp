#include <algorithm>
#include <iostream>
#include <zcopy/tvm.hpp>

// The arguments are ResNet-18's library and its weights.
int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: sample_tvm_model MODEL.so WEIGHTS");
  zcopy::HostVector<float> image(size_t{3} * 224 * 224);
  zcopy::HostVector<float> scores(1000);
  const DLDataType float32{kDLFloat, 32, 1};

  auto model = zcopy::tvm::Model::load(argv[1]);
  model.set_weights(zcopy::Weights(zcopy::tvm::workspace(), argv[2]));
  model.set_input_zero_copy("image", image.data(), {1, 3, 224, 224}, float32);
  model.set_output_zero_copy(0, scores.data(), {1, 1000}, float32);

  std::fill(image.begin(), image.end(), 0.5F);
  model.run();
  std::cout << *std::max_element(scores.begin(), scores.end()) << ", "
            << zcopy_placement_name(model.output_placement(0).placement) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
