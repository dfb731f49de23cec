#include "lasting.hpp"

#include <algorithm>
#include <map>

#include "numpy.hpp"

namespace zcopy::python {
namespace {

constexpr size_t kMostArrays = 4096;

struct Lasting {
  size_t bytes;
  std::unique_ptr<Registration> registration;
  nb::object memory;  // The hold of an array, or a capsule that frees a block.
  Loans loans{};
};

struct RememberedArray {
  PyObject* array;  // Its Lasting has the only reference of zcopy's.
  const void* address;
  std::vector<const Remembered*> users;
};

// Arrays may be freed after this library's static objects.
auto& by_address = *new std::map<uintptr_t, Lasting>;
auto& remembered = *new std::vector<RememberedArray>;

void begin_lasting(std::span<std::byte> bytes, nb::handle memory) {
  by_address.emplace(
      to_int(bytes.data()),
      Lasting{bytes.size(), std::make_unique<Registration>(bytes), nb::borrow(memory)});
}

void end_lasting(const void* address) noexcept {
  auto node = by_address.extract(to_int(address));
  if (!node) return;
  Lasting& ending = node.mapped();
  without_gil([&] { ending.registration.reset(); });
  ending.loans.end(ending.memory);
}

// Ending one lets other threads run, so the list is put in order first.
template <class Test>
void forget_if(Test is_over) noexcept {
  const auto first = std::partition(remembered.begin(), remembered.end(), std::not_fn(is_over));
  const std::vector<RememberedArray> over(std::make_move_iterator(first),
                                          std::make_move_iterator(remembered.end()));
  remembered.erase(first, remembered.end());
  for (const RememberedArray& entry : over) end_lasting(entry.address);
}

void forget_dropped_arrays() {
  forget_if([](const RememberedArray& entry) { return Py_REFCNT(entry.array) == 1; });
}

void forget_unused_arrays() {
  forget_if([](const RememberedArray& entry) { return entry.users.empty(); });
}

// The array's base ends the registration. The block goes once no handle needs it either.
nb::object host_bytes(size_t bytes) {
  void* block = nullptr;
  check(zcopy_host_allocate(bytes, &block));
  const nb::capsule frees(block, [](void* data) noexcept { zcopy_host_free(data); });
  const nb::capsule base(block, [](void* data) noexcept { end_lasting(data); });
  begin_lasting({static_cast<std::byte*>(block), bytes}, frees);
  return array_over(block, bytes, true, base);
}

}  // namespace

// Such pieces of memory do not overlap, so only the nearest can have the address.
Loans* lasting_loans_at(const void* address) {
  const auto next = by_address.upper_bound(to_int(address));
  if (next == by_address.begin()) return nullptr;
  auto& [first, lasting] = *std::prev(next);
  return to_int(address) - first < lasting.bytes ? &lasting.loans : nullptr;
}

void retire_loans(Loans& loans, const void* address, nb::handle hold) noexcept {
  if (Loans* later = lasting_loans_at(address)) {
    later->take(loans);
  } else {
    loans.end(hold);
  }
}

void Remembered::add(nb::handle array) {
  forget_dropped_arrays();
  const auto found = std::ranges::find(remembered, array.ptr(), &RememberedArray::array);
  if (found != remembered.end()) {
    if (std::ranges::count(found->users, this) == 0) found->users.push_back(this);
    return;
  }
  // The attributes of a subclass might refer to the io, which could then never be collected.
  if (remembered.size() >= kMostArrays || !PyArray_CheckExact(array.ptr())) return;
  const std::span bytes = bytes_of(array);
  if (bytes.empty() || !PyArray_ISONESEGMENT(reinterpret_cast<PyArrayObject*>(array.ptr()))) return;
  // Another thread may be in the middle of forgetting it.
  if (by_address.contains(to_int(bytes.data()))) return;
  RememberedArray entry{array.ptr(), bytes.data(), {this}};
  begin_lasting(bytes, hold_of(array));
  remembered.push_back(std::move(entry));
}

void Remembered::remove(nb::handle array) noexcept {
  const auto found = std::ranges::find(remembered, array.ptr(), &RememberedArray::array);
  if (found != remembered.end()) std::erase(found->users, this);
  forget_unused_arrays();
}

void Remembered::clear() noexcept {
  for (RememberedArray& entry : remembered) std::erase(entry.users, this);
  forget_unused_arrays();
}

void define_lasting(nb::module_& module) {
  module.def("host_bytes", host_bytes);
  nb::class_<Remembered>(module, "Remembered")
      .def(nb::init())
      .def("add", &Remembered::add)
      .def("remove", &Remembered::remove);
  const auto on_collection = [](const nb::args& /*phase*/) { forget_dropped_arrays(); };
  nb::module_::import_("gc").attr("callbacks").attr("append")(nb::cpp_function(on_collection));
}

}  // namespace zcopy::python
