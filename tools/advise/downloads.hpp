// What the host does with its downloads: whether it reads them, and whether it changes them. Linux
// notes which pages a process has touched, so no page has to be protected.
#pragma once

#include "advise/tracing.hpp"

namespace zcopy::advise {

struct Download {
  Account* account;
  Span target;
  bool is_hashed = false;
  bool is_watched = false;
  OwnEvent event{};  // Unless it blocked.
};

// Chooses what to find out about a download that is about to replace these bytes.
Download plan_download(Account& account, Span target);
// Once it is enqueued.
void follow_download(Download download);
// The program may read a download once this returns. Hold no Mutex.
void take_ended_downloads();
// For unfinished downloads to these addresses, which may be read before a watch could begin.
void stop_following_downloads(Span addresses);

// The driver reads these bytes, perhaps without the processor.
void count_as_read(Span source);
// Whether the host has read them so far. Nothing if they are not watched.
std::optional<bool> look_for_reads(Span addresses);
// For bytes that are about to be replaced or freed.
void judge_downloads(Span replaced);
// It gives no verdict.
void drop_watches(Span addresses);
// For the child of a fork.
void forget_downloads();

}  // namespace zcopy::advise
