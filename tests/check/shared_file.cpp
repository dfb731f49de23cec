// `shared_file FILE USE` gives a shared mapping of the file to OpenCL.
#include <fcntl.h>
#include <sys/mman.h>

#include "cases.hpp"

namespace {

class Uses : CaseSetup {
 public:
  explicit Uses(void* shared) : CaseSetup(false), shared_(shared) {}

  void launch_on_it() {
    const cl::Buffer out = wrap_file();
    add(wrap(x_), out);
  }

  void read_it_stale() {
    const cl::Buffer out = wrap_file();
    add(wrap(x_), out);
    y_[0] = static_cast<int*>(shared_)[9];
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
  }

  cl::Buffer wrap_file() const { return {context_, CL_MEM_USE_HOST_PTR, kBytes, shared_}; }

  void* shared_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (Uses::*)()> uses{
      {"launch", &Uses::launch_on_it},
      {"stale", &Uses::read_it_stale},
      {"output", &Uses::bind_it_and_write_half},
      {"rebound", &Uses::bind_it_after_private_arrays}};
  if (argc != 3) return 2;
  void* shared =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  if (shared == MAP_FAILED) return 2;
  Uses program(shared);
  (program.*uses.at(argv[2]))();
}
