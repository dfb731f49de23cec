// `zcopy bench`: zcopy beside hand-written OpenCL.
#include "bench/comparison.hpp"
#include "cli/commands.hpp"

namespace zcopy::cli {

int run_bench(const std::string& device, const BenchArguments& arguments) {
  std::vector<bench::Entry> entries = bench::raw_entries();
  for (bench::Entry& entry : bench::zcopy_entries()) entries.push_back(std::move(entry));
  bench::compare(bench::Rig(device, arguments.extra_work), entries, arguments.sizes,
                 arguments.seconds, arguments.json);
  return 0;
}

}  // namespace zcopy::cli
