// Ends the process while zcopy's objects are alive, or releases them from static destructors.
#include <sys/eventfd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <zcopy/zcopy.hpp>

namespace {

struct Everything {
  zcopy::Workspace workspace;
  zcopy::HostVector<int> values = zcopy::HostVector<int>(1024, 42);
  zcopy::Stream stream{workspace};
  zcopy::Pool pool{workspace};
  zcopy::Buffer pooled = pool.allocate(stream, 4096);
  zcopy::Buffer streamed = zcopy::Buffer::allocate(workspace, 4096, ZCOPY_READ,
                                                   zcopy::BufferOptions(ZCOPY_USE_STREAMED));
  zcopy::Buffer wrapped = zcopy::Buffer::wrap(workspace, values, ZCOPY_READ_WRITE);
  zcopy::HostView<const int> map = wrapped.read<int>();
  zcopy::Io io{workspace};
};

// It is constructed before the driver loads, so it is destroyed after the driver's own statics.
std::optional<Everything> at_file_scope;

// Its io is released at exit with a run that waits for a fence, which signals only then.
struct WaitsForFence {
  zcopy::Workspace workspace;
  zcopy::HostVector<int> values = zcopy::HostVector<int>(1024, 42);
  zcopy::Io io{workspace};
  int fence = eventfd(0, 0);

  ~WaitsForFence() { eventfd_write(fence, 1); }
};

void leave_run_behind_fence() {
  // It is constructed before zcopy's thread for fences starts, so it is destroyed after that
  // pauses.
  static WaitsForFence waits;
  waits.io.set_output("y", waits.values);
  waits.io.begin().end_async(zcopy::import_fence(waits.workspace, waits.fence));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view ending = argc > 1 ? argv[1] : "";
  static Everything* const all = ending == "static" ? &at_file_scope.emplace() : new Everything;
  all->io.set_input("x", all->streamed);
  std::printf("%d\n", all->map[0]);
  if (ending == "fence") leave_run_behind_fence();
  if (ending == "exit-in-run") {
    const zcopy::Run run = all->io.begin();
    std::exit(0);
  }
}
