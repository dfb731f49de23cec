// A driver's threads do not survive fork(), so a child that calls it would hang.
#pragma once

namespace zcopy::core {

// Call before the process's first OpenCL call through zcopy.
void note_driver_use();

// True in a child that was forked after note_driver_use().
bool driver_lost_to_fork() noexcept;

}  // namespace zcopy::core
