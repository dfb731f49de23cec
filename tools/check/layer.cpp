// The checking layer's start and end.
#include <pthread.h>
#include <unistd.h>

#include "check/state.hpp"

// After the layer's header, which chooses the OpenCL version.
#include <zcopy/check.h>

namespace zcopy::check {
namespace {

static_assert(1U << static_cast<unsigned>(Kind::kWriteSourceChanged) ==
              ZCOPY_CHECK_WRITE_SOURCE_CHANGED);

bool installed = false;

void ignore_findings(cl_mem mem, cl_uint kinds) {
  if (const auto object = find_object(mem)) object->subject->ignored |= kinds;
}

void* extension_function(cl_platform_id platform, const char* name) {
  if (name != nullptr && std::string_view(name) == ZCOPY_CHECK_IGNORE_NAME) {
    return reinterpret_cast<void*>(zcopy_check_ignore_function{ignore_findings});
  }
  return next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

// Unlike an atexit handler, this runs after the program's static destructors.
[[gnu::destructor]] void finish() {
  if (!installed) return;
  const std::scoped_lock lock(state().mutex);
  for (const auto& [mem, object] : state().objects) {
    note_leftovers(*object, !object->parent);
    report(Kind::kLeaked, *object->subject, {}, "it was never released", {});
    if (object->family->mirror) object->family->mirror->stop_watching();
  }
  close_journal();
}

}  // namespace
}  // namespace zcopy::check

void zcopy::tools::install_layer(cl_icd_dispatch& table) {
  using namespace zcopy::check;
  next = table;
  open_journal();
  // The parent's objects are not the child's to report.
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   state().objects.clear();
                   state().mutex.unlock();
                 });
  install_creation_hooks(table);
  install_object_hooks(table);
  install_map_hooks(table);
  install_transfer_hooks(table);
  install_kernel_hooks(table);
  install_sync_hooks(table);
  table.clGetExtensionFunctionAddressForPlatform = extension_function;
  installed = true;
}
