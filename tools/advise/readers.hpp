// Whether the host reads what it downloads. Linux notes which pages a process has touched, in its
// own code or in a system call, so no page has to be protected. All of this needs advice_mutex.
#pragma once

#include "advise/ledger.hpp"
#include "watch/spans.hpp"

namespace zcopy::advise {

// A download to these addresses has just ended.
void watch_for_readers(Account& account, Span target);
// A download is about to replace these bytes, or the process ends.
void judge_downloads(Span replaced);
// The driver reads these bytes, perhaps without the processor.
void count_as_read(Span source);
void forget_downloads();

}  // namespace zcopy::advise
