// The one copy: between two layouts, each in ordinary memory or in a buffer of any context.
// zcopy_copy and its kin, transfers and moves all go through it.
#pragma once

#include "copy/location.hpp"

namespace zcopy::core {

// Throws if the two have a byte in common, or if one does not lie inside its memory.
void require_apart(const Location& to, const Location& from);

class Copy {
 public:
  // The layouts have as many rows, of as many bytes. `context` is that of the queue for run().
  // Throws if the copy is refused, and changes nothing.
  Copy(cl_context context, const Location& to, const Location& from);

  // Blocks while the host has a part in it, unless `done` is given.
  void run(Workspace& workspace, const Queue& queue, Events after = {},
           Event* done = nullptr) const;

 private:
  void order_after_runs_on_host(const Device& device, const Queue& queue) const;
  std::vector<Claimant> storages_that_pin(const Device& device) const;

  Location to_;
  Location from_;
  // Set if bytes that may not be used lie between the rows.
  bool goes_row_by_row_ = false;
};

}  // namespace zcopy::core
