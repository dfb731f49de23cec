// Races, and reads of bytes that nothing has written. All of this needs State::mutex.
#pragma once

#include "check/step.hpp"

namespace zcopy::checker {

// For a step that is being judged. Reports an earlier access that it races with.
void record_access(const Object& object, Access access);

// Bytes among these that nothing can have written before a step that is being judged.
Spans unwritten_at(const Moment& moment, const Object& object, const Spans& spans);

// The step gives these bytes to the host. Programs often fetch a whole object for the part that
// they have written, so it is a finding only if none was.
void check_fetch(Step& step, const std::shared_ptr<Object>& object, const Spans& spans);

}  // namespace zcopy::checker
