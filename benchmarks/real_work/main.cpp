// Other libraries' work through zcopy, each beside that library's stock way.
#include <CLI/CLI.hpp>
#include <iostream>

#include "works.hpp"

int main(int argc, char** argv) {
  using namespace zcopy::real_work;
  CLI::App app("Real work through zcopy, beside its stock way. ZCOPY_DEVICE picks the device.");
  app.option_defaults()->always_capture_default();
  app.require_subcommand()->fallthrough();
  Settings settings;
  app.add_option("--seconds", settings.seconds, "The least time for each race")
      ->check(CLI::Range(0.0, 3600.0));
  app.add_flag("--verify-only", settings.verify_only, "Check the results, and time nothing");
  app.add_option("--alone", settings.alone, "Run only this contender, and print its time");
  app.add_option("--steps", settings.steps, "How many steps it then takes");
  const CLI::Range extent(16, 8192);

  std::vector<int> sides{256, 1024};
  CLI::App* gemm = app.add_subcommand("gemm", "CLBlast's SGEMM");
  gemm->add_option("--side", sides, "The sides of the square matrices")->check(extent);
  gemm->callback([&] {
    for (const int side : sides) compare_gemm(side, side, settings);
  });
  CLI::App* gemv = app.add_subcommand("gemv", "CLBlast's SGEMV");
  gemv->add_option("--side", sides, "The sides of the square matrices")->check(extent);
  gemv->callback([&] {
    for (const int side : sides) compare_gemm(side, 1, settings);
  });

  int width = 1920;
  int height = 1080;
  CLI::App* filters = app.add_subcommand("filters", "A chain of OpenCV's filters");
  filters->add_option("--width", width, "The frame's width")->check(extent);
  filters->add_option("--height", height, "The frame's height")->check(extent);
  bool is_grey = false;
  filters->add_flag("--grey", is_grey, "Only the first filter, cvtColor");
  filters->callback([&] {
    compare_filters(width, height, is_grey ? Filters::kOnlyGrey : Filters::kAll, settings);
  });

#ifdef ZCOPY_HAS_TVM
  std::string folder;
  CLI::App* resnet = app.add_subcommand("resnet", "ResNet-18 through TVM, from a 1080p frame");
  resnet->add_option("folder", folder, "What export_resnet.py and resnet_examples.py wrote")
      ->required()
      ->check(CLI::ExistingDirectory);
  resnet->callback([&] { compare_resnet(folder, settings); });
#endif

  try {
    CLI11_PARSE(app, argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
