// Whether a user's kernel stays inside its arrays.
//
// A GPU has no page faults to tell, so the kernel is tried on copies that have margins around them.
// A changed margin shows a write, and results that depend on what the margins hold show a read.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/signature.hpp"

namespace zcopy::cli {

struct Operand {
  std::string path;
  const Parameter* parameter;
  const npy::Header* header;
  cl_mem mem;  // It holds what the kernel starts from, and is left as it is.
};

// Enqueues the kernel, with one handle for each operand.
using Enqueue = std::function<Event(const std::vector<cl_mem>&)>;

// Throws if the kernel leaves an array. Large arrays are tried only if one is too short to give
// each work-item an element.
void check_bounds(const Workspace& workspace, const std::string& build_options,
                  const std::vector<Operand>& operands, const std::vector<size_t>& global,
                  const Enqueue& enqueue);

}  // namespace zcopy::cli
