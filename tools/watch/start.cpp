// The layer's start and end. It checks, unless `zcopy advise` started the program.
#include "advise/adviser.hpp"
#include "check/checker.hpp"
#include "watch/records.hpp"

namespace zcopy::watch {

Tool* tool = nullptr;
const cl_icd_dispatch* hooked = nullptr;

namespace {

// Unlike an atexit handler, this runs after the program's static destructors.
[[gnu::destructor]] void at_end() {
  // A signal's handler may call exit() while the layer is at work on its thread.
  if (tool != nullptr && !Mutex::any_is_held()) tool->finish();
}

}  // namespace
}  // namespace zcopy::watch

// A fork takes the locks in the opposite order of these steps, so the outer ones come last.
void zcopy::tools::install_layer(cl_icd_dispatch& table) {
  using namespace watch;
  next = table;
  seconds_running();
  open_log();
  install_memory_hooks(table);
  install_transfer_hooks(table);
  install_command_hooks(table);
  install_extension_hooks(table);
  tool = std::getenv(kAdviseVariable) != nullptr ? advise::install(table) : checker::install(table);
  hooked = new cl_icd_dispatch(table);
}

const cl_icd_dispatch* zcopy_layer_interpose(const cl_icd_dispatch* library) {
  return &zcopy::tools::interpose_layer(*library);
}
