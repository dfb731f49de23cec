// Builds the instrumented version of a kernel for one device. Hold no Mutex.
#pragma once

#include <memory>

#include "instrument/instrument.hpp"
#include "watch/watch.hpp"

namespace zcopy::checker {

using namespace watch;

struct Instrumented {
  instrument::Kernel kernel;  // With a refusal if there is no program.
  std::shared_ptr<_cl_program> program;
  // The checker's own, on which launches' records are read.
  std::shared_ptr<_cl_command_queue> queue;
};

// With `few_registers`, it can run in the device's largest work-groups, perhaps more slowly.
Instrumented build_instrumented(const instrument::Source& source, const std::string& name,
                                cl_context context, cl_device_id device, bool few_registers);

// Reads the files that the source includes now, as the driver has just done.
void capture_files(instrument::Source& source, cl_device_id device);

// One for each of the program's devices. It is empty where the program is not built.
std::vector<std::string> binaries_of(cl_program program);

}  // namespace zcopy::checker
