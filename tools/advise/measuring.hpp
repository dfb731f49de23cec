// zcopy's own measurements of a driver, and its tuning, which are no part of the program's work.
#pragma once

#include "advise/objects.hpp"

namespace zcopy::advise {

// Whether this thread is in one. It needs no lock.
bool is_measuring();
// An object that a measurement makes is counted only if it outlives that.
void add_object_later(const std::shared_ptr<Object>& object);

// One of those that zcopy/check.h declares for the adviser, or null. It needs no lock.
void* function_for_zcopy(std::string_view name);

}  // namespace zcopy::advise
