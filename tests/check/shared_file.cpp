// `shared_file FILE USE SIGNAL` gives a shared mapping of the file to OpenCL, and ends at the
// moment when the checker would have made private memory visibly wrong. Signal 0 is a plain exit.
#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>

#include "cases.hpp"

namespace {

class Uses : CaseSetup {
 public:
  Uses(void* shared, int signal) : CaseSetup(false), shared_(shared), signal_(signal) {}

  void launch_on_it() {
    const cl::Buffer out = wrap_file();
    add(wrap(x_), out);
    end();
  }

  void read_it_stale() {
    const cl::Buffer out = wrap_file();
    add(wrap(x_), out);
    y_[0] = static_cast<int*>(shared_)[9];
    end();
  }

  void invalidate_it() {
    const cl::Buffer out = wrap_file();
    add(wrap(x_), wrap(y_));
    map(out, CL_MAP_WRITE_INVALIDATE_REGION);
    end();
  }

  // The target is less than a page, so it cannot be trapped.
  void read_into_it() {
    const cl::Buffer out(context_, CL_MEM_READ_WRITE, kBytes);
    add(wrap(x_), out);
    queue_.enqueueReadBuffer(out, CL_FALSE, 0, 64, shared_);
    end();
  }

  void bind_it_and_write_half() { write_half_of_each({shared_}); }
  // The name keeps its storage from one array to the next.
  void bind_it_after_private_arrays() { write_half_of_each({y_.data(), y_.data(), shared_}); }

 private:
  void write_half_of_each(std::initializer_list<void*> outputs) {
    const zcopy::Workspace workspace = zcopy::Workspace::adopt(queue_());
    zcopy::Io io(workspace);
    for (void* output : outputs) {
      io.set_output("y", output, kBytes);
      zcopy::Run run = io.begin();
      launch("add", wrap(x_), cl::Buffer(run["y"], true), kCount / 2);
      run.end();
    }
    end();
  }

  cl::Buffer wrap_file() const { return {context_, CL_MEM_USE_HOST_PTR, kBytes, shared_}; }
  void end() const {
    if (signal_ != 0) std::raise(signal_);
  }

  void* shared_;
  int signal_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (Uses::*)()> uses{
      {"launch", &Uses::launch_on_it},           {"stale", &Uses::read_it_stale},
      {"invalidate", &Uses::invalidate_it},      {"read", &Uses::read_into_it},
      {"output", &Uses::bind_it_and_write_half}, {"rebound", &Uses::bind_it_after_private_arrays}};
  if (argc != 4) return 2;
  void* shared =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  if (shared == MAP_FAILED) return 2;
  Uses program(shared, std::stoi(argv[3]));
  (program.*uses.at(argv[2]))();
}
