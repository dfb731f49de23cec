// Catches the host touching coarse-grained SVM that it has not mapped. A device that works in place
// uses those same pages, so they are trapped only while no command is left. Both need State::mutex.
#pragma once

namespace zcopy::checker {

void trap_unmapped_svm();
void free_svm_of_traps();

}  // namespace zcopy::checker
