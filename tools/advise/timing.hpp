// How long a program's commands take. Every queue is made to profile, unknown to the program.
#pragma once

#include "advise/ledger.hpp"
#include "watch/tool.hpp"

namespace zcopy::advise {

struct Timed {
  std::string name;
  size_t bytes = 0;
  Account* account = nullptr;  // Null for a command that is only traced.
  Span download{};
};

bool is_tracing();

// Waits until the command could start at once. Returns false if that is not safe.
bool reach_turn(const Enqueue& enqueue);

// Submits the command, and adds its time to its account and the trace.
cl_int time_command(const Timed& timed, const Command& command);

// The same for a call that is no command.
void time_call(const Timed& timed, const std::function<void()>& call);

// For unfinished downloads to these addresses, which may be read before a watch could begin. Needs
// advice_mutex.
void leave_unwatched(Span addresses);

void install_timing(cl_icd_dispatch& table);
// For the child of a fork. Needs advice_mutex.
void forget_commands();

}  // namespace zcopy::advise
