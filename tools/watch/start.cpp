// The layer's start and end. It checks, unless `zcopy advise` started the program.
#include "advise/adviser.hpp"
#include "check/layer.hpp"
#include "watch/records.hpp"

namespace {

void (*finish)() = nullptr;

// Unlike an atexit handler, this runs after the program's static destructors. It calls no OpenCL.
[[gnu::destructor]] void at_end() {
  if (finish != nullptr) finish();
}

}  // namespace

void zcopy::tools::install_layer(cl_icd_dispatch& table) {
  watch::next = table;
  watch::seconds_running();
  const bool advises = std::getenv(watch::kAdviseVariable) != nullptr;
  advises ? advise::install(table) : checker::install(table);
  finish = advises ? advise::finish : checker::finish;
}

const cl_icd_dispatch* zcopy_layer_interpose(const cl_icd_dispatch* library) {
  return &zcopy::tools::interpose_layer(*library);
}
