// zcopy._native.Io.
#pragma once

#include <map>
#include <optional>

#include "frame.hpp"
#include "lasting.hpp"
#include "waiting.hpp"

namespace zcopy::python {

// What one name keeps alive.
struct Binding {
  nb::object given;               // The array, or the package's Buffer or Frame.
  nb::object source{};            // The native object of such a buffer or frame.
  nb::object hold{};              // On the memory of an array or a picture.
  const void* address = nullptr;  // Of an array's first element.
  // Only if it was bound as rows: where the top one is in its cl_mem, and their pitch.
  std::optional<std::pair<size_t, ptrdiff_t>> rows{};
  size_t further_planes = 0;  // Of a picture. Each is bound under a name of its own.
  Loans loans{};              // Over an array.
};

struct PyIo {
  explicit PyIo(const Workspace& its_workspace);
  // For a slot, which shares its ring's record of calls.
  PyIo(const Workspace& its_workspace, std::shared_ptr<zcopy_ring> of_ring,
       const zcopy_slot& its_slot, std::shared_ptr<Calls> calls);
  PyIo(const PyIo&) = delete;
  ~PyIo() { clear(); }

  std::vector<nb::handle> references() const;
  void clear() noexcept;
  void release();

  // For a call that blocks until the run in flight has ended.
  template <class Call>
  auto after_run(Call call) {
    return io.alone_without_gil([&](Io& waiting) {
      if (!in_flight) return call(waiting);
      const Wait wait(waiter);
      wait.until(in_flight.get());
      return call(waiting);
    });
  }

  // For a call that gives a name its memory, and so waits only if that has some already.
  template <class Call>
  void to_bind(std::string_view name, Call call) {
    if (in_flight && bound.contains(name)) return after_run(call);
    io.alone_without_gil(call);
  }

  // The end of the run in flight, or null. For a step that has none yet, it makes one.
  cl_event end_of_run();
  void forget_run() {
    in_flight = {};
    has_unmarked_step = false;
  }

  // Inside a run, a name's PyOpenCL object, and the same as an address.
  nb::object lend(const char* name, bool takes_pitch);
  uintptr_t lend_address(const char* name);
  // For a name that was bound as rows, a kernel's three arguments for each plane. Otherwise None.
  nb::object lend_rows(const char* name);

  bool has_staged_name();

  std::map<std::string, Binding, std::less<>> bound;
  Remembered remembered;
  nb::object prepare = nb::none();  // Unless it is None, it gets the io before each run.
  nb::object workspace;
  std::shared_ptr<zcopy_ring> ring;
  const zcopy_slot* slot = nullptr;
  Shared<Io> io;
  Waiter waiter;
  cl_command_queue queue;  // The io keeps it.
  bool is_on_stream = false;
  Event in_flight;                 // The end of the last run that was not waited for, or null.
  bool has_unmarked_step = false;  // That run was a step of a fast ring, which has no event.
};

}  // namespace zcopy::python
