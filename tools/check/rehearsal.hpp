// Finds out what a launch does with memory, by first running it on copies of its arguments.
//
// What it writes shows in the copies. Whether it reads some bytes shows in whether its results
// change when those bytes do. The program's own launch is left as it is.
#pragma once

#include "check/command.hpp"
#include "check/kernels.hpp"

namespace zcopy::checker {

// Bytes that the kernel must not read. Here, spans count as a family's do.
struct Suspect {
  Kind kind;
  Spans spans;
  bool is_read = false;
};

// An object that one or more arguments name.
struct Operand {
  std::shared_ptr<Object> object;
  const Parameter* parameter;  // The first.
  std::vector<Suspect> suspects{};
  size_t skew = 0;  // Of the host pointer that the driver would have had, within its page.

  Spans written{};              // Surely, but perhaps not all.
  std::optional<Span> reach{};  // If it is known, no unwritten byte outside it gets written.
  bool overran = false;
};

struct Launch {
  cl_kernel handle;
  const Kernel& kernel;
  std::vector<Operand> operands;
  // Enqueues the same work-items.
  std::function<cl_int(cl_command_queue, cl_kernel, cl_event*)> repeat;
};

// Reports what it finds, but for races, and fills in the operands. Call it without State::mutex.
void rehearse(const Command& command, Launch& launch);

}  // namespace zcopy::checker
