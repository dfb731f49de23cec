// Whether an upload brings the device bytes that it has, or that came from it.
#pragma once

#include "advise/queues.hpp"
#include "watch/tool.hpp"

namespace zcopy::advise {

// For an upload that is about to be enqueued. Hold no Mutex.
void judge_repeat(Account& account, const Object& object, const Command& command,
                  const Queue& queue);
// For the first contents of a read-only object, which an earlier one may have had.
void judge_contents(Account& account, const Spans& source);

// For any upload, whose source may be a download's target.
void judge_return(Account& account, const Object* object, const Spans& source);
// These two do the same for a map. The first gives nothing unless it takes a sample.
std::optional<size_t> sample_hash(Account& account, const Spans& addresses);
void judge_by_hash(Account& account, const Spans& addresses, size_t hash);

}  // namespace zcopy::advise
