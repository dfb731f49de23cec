// `zcopy bench` with other libraries in the race, which the command does not depend on.
#include "peers.hpp"

#include "bench/options.hpp"

int main(int argc, char** argv) {
  using namespace zcopy::bench;
  Settings settings;
  CLI::App app("zcopy beside raw OpenCL, Boost.Compute and OpenCV. ZCOPY_DEVICE picks the device.");
  add_options(app, settings);
  CLI11_PARSE(app, argc, argv);
  try {
    std::vector<Entry> others = opencv_entries();
    others.insert(others.begin(), boost_entry());
    compare("", settings, others);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
