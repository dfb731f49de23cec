// zcopy._native.Frame.
#pragma once

#include "buffer.hpp"

namespace zcopy::python {

struct PyFrame {
  PyFrame(Frame made, nb::handle kept, std::vector<nb::object> given, bool written_back)
      : memory(nb::borrow(kept)),
        buffers(std::move(given)),
        frame(std::move(made)),
        writes_back(written_back) {}
  PyFrame(PyFrame&&) noexcept = default;
  ~PyFrame() { clear(); }

  std::vector<nb::handle> references() const;
  void clear() noexcept;

  // A PyOpenCL object for a cl_mem of that plane.
  nb::object lend(size_t plane, cl_mem mem, nb::handle kept = nb::none());
  // The same as an address.
  uintptr_t lend_address(size_t plane, cl_mem mem);
  // Null unless the plane is in a buffer of the user's.
  PyBuffer* buffer_of(size_t plane) const;

  nb::object memory;                // What has the planes that are arrays, or None.
  std::vector<nb::object> buffers;  // For each plane, the native buffer that has it, or None.
  Shared<Frame> frame;
  bool writes_back;  // To its user's memory, when it is released.
  Loans loans;       // Over `memory`.
  int open_maps = 0;
};

}  // namespace zcopy::python
