// The arrays that one io or model has been given. Each is registered with zcopy until its user
// drops it. All of this is used only with the GIL held.
#pragma once

#include <map>
#include <unordered_map>

#include "loans.hpp"

namespace zcopy::python {

class Remembered : public std::enable_shared_from_this<Remembered> {
 public:
  ~Remembered() { clear(); }

  // The array must own its memory, or be a block of zcopy.empty.
  void add(nb::handle array);
  bool has(PyObject* array) const { return arrays_.contains(array); }
  void remove(PyObject* array) noexcept;
  void clear() noexcept;

  // zcopy keeps the cl_mem of registered memory after its binding, so the loans of that binding
  // must go on until the array's end. This gives the place for them, or null if no array has the
  // address.
  static Loans* loans_at(const void* address);

 private:
  struct Entry;
  using ByAddress = std::multimap<uintptr_t, Entry*>;
  struct Entry {
    nb::weakref watch;
    size_t bytes;
    std::unique_ptr<Registration> registration;
    Loans loans{};
    ByAddress::iterator position{};
  };

  static ByAddress& all_entries();

  nb::object on_death_;
  std::unordered_map<PyObject*, PyObject*> by_watch_;
  std::unordered_map<PyObject*, Entry> arrays_;
};

}  // namespace zcopy::python
