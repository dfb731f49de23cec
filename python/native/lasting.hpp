// Memory that is sure to stay allocated, and so is registered with zcopy: the blocks of
// zcopy.empty, and the arrays that ios and models remember. All of this is used only with the GIL
// held.
#pragma once

#include "loans.hpp"

namespace zcopy::python {

// Null unless the address is in such memory. zcopy keeps its cl_mem after a binding has ended, so
// the loans of that binding go on here.
Loans* lasting_loans_at(const void* address);

// Call this once zcopy has let go of the memory at `address`, which `hold` keeps. The loans go on
// with that memory if it lasts, and end otherwise.
void retire_loans(Loans& loans, const void* address, nb::handle hold) noexcept;

// The arrays that one io or model has been given.
//
// A weak reference would not do: NumPy 2.5 frees an array's memory before it clears those. So each
// array is kept, and is let go once nothing else refers to it. That is looked for whenever an array
// is added, and in each garbage collection.
class Remembered {
 public:
  Remembered() = default;
  Remembered(const Remembered&) = delete;
  ~Remembered() { clear(); }

  // The array must own its memory.
  void add(nb::handle array);
  void remove(nb::handle array) noexcept;
  void clear() noexcept;
};

}  // namespace zcopy::python
