// The adviser's way into the log.
#pragma once

#include "advise/accounts.hpp"

namespace zcopy::advise {

struct Totals {
  uint64_t launches = 0;
  uint64_t downloads = 0;
  uint64_t objects = 0;
  uint64_t bytes_in_place = 0;  // Handed over in objects that are known to be in place.
  bool sees_frees = false;
  // The first function that may have used any object, unseen.
  std::string unknown_function{};
};
inline auto& totals = *new Totals;

// At the start, as the program may clear its environment.
void read_settings();
// Whether the command wants every call and command. It needs no lock.
bool is_tracing();
uint32_t number_of_name(std::string_view name);
void add_to_trace(const Event& event);

// Writes a record if one is due. A program may be killed, or end without running destructors.
void keep_log_fresh(uint64_t time);
// A program that dies of memory should have told of its last large object.
bool is_record_due();
// Calls `lower_gauges` for memory that is about to be freed. If that is much, a record comes first,
// which has both its pages and its gauges, and the next has neither.
void note_free(uint64_t bytes, const std::function<void()>& lower_gauges);
void write_record(bool is_last = false);

// For the child of a fork, which reports only what it does itself.
void restart_ledger();

}  // namespace zcopy::advise
