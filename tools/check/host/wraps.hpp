// The rules for host memory under an object with CL_MEM_USE_HOST_PTR. The device works on it as it
// would with no checker, in place or on a copy, and the findings are the same either way. All of
// this needs State::mutex, and does nothing for another kind of object unless it says so.
#pragma once

#include "check/step.hpp"

namespace zcopy::checker {

// Unless it is `readable`, the memory is left alone.
void open_wrap(const Object& object, char* host, bool is_readable);
void close_wrap(Family& family);
void stop_watching_wraps(const Spans& freed);
// Whether a command that has not been judged may write any of them.
bool is_under_writers(const Spans& addresses);

// For a step that is being enqueued. These two also serve SVM and USM.
void device_reads(Step& step, const Object& object, const Spans& spans, const Use& use);
void device_may_write(Step& step, const Object& object, const Spans& spans);
// Transfers between the object and its own host memory.
void host_fetches(Step& step, const Object& object, const Spans& spans);
void host_publishes(Step& step, const Object& object, const Spans& spans);
void check_host_writes(const Object& object, const Spans& spans, const Use& use);
void check_overlaps(const Object& object);

// For a step that is being judged.
void device_wrote(const Object& object, const Spans& spans, const Use& use);

// What the host's bytes are now is what they should stay.
void take_fingerprints(Family& family, const Spans& spans);
void forget_all_fingerprints();
// No command names it any more. Unless it `is_undisturbed`, one may touch it all the same.
void watch_wrap(const std::shared_ptr<Family>& family, bool is_undisturbed);

}  // namespace zcopy::checker
