// The checker's start and end.
#include "check/layer.hpp"

#include <pthread.h>

#include "check/loans.hpp"

namespace zcopy::checker {

void install(cl_icd_dispatch& table) {
  // A fork locks their mutexes in the opposite order.
  start_traps();
  open_journal();
  // The parent's objects are not the child's to report.
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   state().objects.clear();
                   forget_loans(all_addresses());
                   state().mutex.unlock();
                 });
  start_loans();
  install_creation_hooks(table);
  install_extension_hooks(table);
  install_kernel_hooks(table);
  install_launch_hooks(table);
  install_map_hooks(table);
  install_object_hooks(table);
  install_svm_hooks(table);
  install_sync_hooks(table);
  install_transfer_hooks(table);
}

void finish() {
  const Lock lock(state().mutex);
  forget_loans(all_addresses());
  for (const auto& [mem, object] : state().objects) {
    note_leftovers(*object, !object->parent);
    report(Kind::kLeaked, *object->subject, {}, "it was never released");
    if (object->family->mirror) object->family->mirror->stop_watching();
  }
  close_journal();
}

}  // namespace zcopy::checker
