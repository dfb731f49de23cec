// The rules for maps and unmaps, of memory objects and of SVM.
#pragma once

#include "check/step.hpp"

namespace zcopy::checker {

// Hold no Mutex for these three.
cl_int run_map(const Command& command);
cl_int run_unmap(const Command& command);
bool has_only_cpus(cl_context context);

// The rest need State::mutex.
// For a step that uses these bytes. Returns whether they are mapped for reading, and not reported.
bool check_maps(const Object& object, const Spans& spans, const Use& use, bool writes);
void report_write_to_read_map(const Object& object, const Use& use);
// A command may write these addresses, so what the maps there hold is no longer the host's doing.
void share_maps(const Spans& addresses);
void note_freed_maps(const Spans& addresses);
// For the maps that an object's release, or the end of the program, leaves open.
void abandon_maps(const Object& object);

// Other drivers than a CPU's may move the pages of SVM, or protect them.
void allow_watching_svm(const std::shared_ptr<Object>& object);
// While no command is left.
void watch_unmapped_svm();

}  // namespace zcopy::checker
