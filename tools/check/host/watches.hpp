// Finds the host touching pages that it must leave alone. By default, Linux is asked afterwards
// which pages were touched. With traps, they are protected, and the access itself is caught.
//
// A watch must end before the driver or the checker touches its pages. All but prepare_watches need
// State::mutex.
#pragma once

#include <functional>

#include "check/host/traps.hpp"

namespace zcopy::checker {

void prepare_watches();

struct Watched {
  Hazard hazard;
  // The driver may reuse the pages for any command, or free them.
  bool is_drivers = false;
  // Runs as the watch ends, for the pages that the host has touched.
  std::function<void(const Spans& addresses)> when_touched{};
  // The first page can seem touched when it was not. It is watched only if this is set, which then
  // runs in place of the report, with the call that the touch came after.
  std::function<void(const Stack& after)> when_suspected{};
};

// Whether a watch would be of use: they have a whole page, off the stack, and the kind is wanted.
bool can_watch(const Spans& addresses, const Subject& subject, Kind kind);
// Notes a gap, if a watch would have been of use.
void note_unwatched(const Spans& addresses, const Subject& subject, Kind kind);
// For the whole pages within the addresses, from the next start_watches on.
void add_watch(const Spans& addresses, const Watched& watched);
void start_watches();
// The call after which later watches begin, for their findings.
void note_place_of_watches(const Stack& place);

// Ends each watch that meets the addresses, and reports those that were touched.
void end_watches(const Spans& addresses);
// The same, as the driver is about to read the addresses. That is a finding too, unless the host
// has written them. If they are being `published`, any touch is taken for a write.
void end_watches_for_upload(const Spans& addresses, const Stack& where, bool published);
void end_watches_of_drivers_memory();
// As the process ends. No watch begins after that.
void stop_all_watches();
// For the child of a fork.
void abandon_watches();

}  // namespace zcopy::checker
