// Keeping Python's memory for as long as a kernel could still be given it.
//
// A cl_mem that has been lent to the user can outlive the zcopy object that it came from: in a
// PyOpenCL object, or under a sub-buffer, an image or a command. Only the driver knows when the
// last of those has gone, so the memory is kept until its destructor callback.
//
// All of this is used only with the GIL held.
#pragma once

#include "native.hpp"

namespace zcopy::python {

// Call this for each new workspace.
void prepare_loans_for(const Workspace& workspace);

struct LentMem;

// The cl_mem objects that have been lent over one piece of Python's memory. Whoever has this keeps
// that memory alive, and calls end() before it stops doing so.
class Loans {
 public:
  // A PyOpenCL object for `mem`, which is `base` or is made from it. The object keeps `kept` alive.
  nb::object lend(cl_mem mem, cl_mem base, nb::handle kept = nb::none());
  // For a handle that goes out as a plain address.
  void add(cl_mem base);
  // Takes over another's, for the same memory.
  void take(Loans& other);

  // Call this once zcopy has released the memory. It keeps `memory` for any cl_mem that is left,
  // and that no other Loans has.
  void end(nb::handle memory) noexcept;

 private:
  const std::shared_ptr<LentMem>& record_of(cl_mem base);

  std::vector<std::shared_ptr<LentMem>> lent_;
};

}  // namespace zcopy::python
