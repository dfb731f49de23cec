// Recognises a weight that is repacked: the program fills an object from a file, runs one kernel
// from that to another object, its heir, and then releases or refills the first.
#pragma once

#include "advise/kernels.hpp"

namespace zcopy::advise {

void note_file_upload(Object& object, Account& account, uint64_t bytes, uint64_t time);
void note_launch(Object& object, const Kernel& kernel);
// As the object is released or uploaded to. Returns whether it had served to repack.
bool count_repacking(Object& object);
// What the host fetches is a result, and no weight. The object may be null.
void disinherit(Object* object);

}  // namespace zcopy::advise
