// The calls that order commands, and those through which a program learns that they have ended.
// Hold no Mutex.
#pragma once

#include "watch/watch.hpp"

namespace zcopy::checker {

void install_wait_hooks(cl_icd_dispatch& table);
void open_queue(cl_command_queue queue);

// Makes the call, and assumes that it did all that its name and first argument allow.
void follow_unknown_call(std::string_view name, void* first_argument,
                         const std::function<void()>& call);

}  // namespace zcopy::checker
