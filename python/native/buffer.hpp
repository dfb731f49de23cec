// zcopy._native.Buffer.
#pragma once

#include <list>

#include "loans.hpp"
#include "shared.hpp"

namespace zcopy::python {

// What a buffer shares with its views.
struct Family {
  // The bytes of an open map, and the copy of them that its array has.
  struct Copy {
    std::span<std::byte> mapped;
    std::byte* bytes;
    nb::object owner;
  };

  std::list<Copy> copies;
  int arrays = 0;  // Over the memory itself, from maps that may have ended.
  int open_maps = 0;
  bool has_frame_map = false;  // It is among the open maps, and its arrays are copies of their own.
};

struct PyBuffer {
  // `kept` has the memory, or is None if zcopy does.
  PyBuffer(nb::handle kept, Buffer made, bool written_back)
      : memory(nb::borrow(kept)), buffer(std::move(made)), writes_back(written_back) {}
  PyBuffer(PyBuffer&&) noexcept = default;
  ~PyBuffer() { clear(); }

  std::array<nb::handle, 2> references() const { return {memory, parent}; }
  void clear() noexcept;

  // The buffer that is no view.
  PyBuffer& root();
  // A PyOpenCL object for a cl_mem over this buffer's bytes.
  nb::object lend(cl_mem mem, nb::handle kept = nb::none());
  // The same as an address.
  uintptr_t lend_address(cl_mem mem);

  nb::object memory;
  // What it is a view of, the Weights that it belongs to, or the object that it has adopted.
  nb::object parent = nb::none();
  Shared<Buffer> buffer;
  bool writes_back;  // To its user's memory, when it is released.
  bool device_writes = writes_back;
  Loans loans;  // Over `memory`.
  std::shared_ptr<Family> family = std::make_shared<Family>();
};

}  // namespace zcopy::python
