// The calls in which the host waits for commands, or learns that they have ended.
#pragma once

#include "advise/accounts.hpp"

namespace zcopy::advise {

// For a function of the program's that the driver will call, which may use any download.
void note_host_code();

// Hold no Mutex for these. The first is for the end of any such call.
void after_wait();
void install_wait_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::advise
