// The way round the quirk fatal-user-events: a driver that may abort if a user event fails while
// commands wait for it. Commands wait for proxies instead, and the failure goes past them.
#pragma once

#include "opencl/event.hpp"

namespace zcopy::core {

// A wait list in which each user event that is still pending has been replaced by a proxy, which
// completes when that event ends in either way.
class ProxyEvents {
 public:
  ProxyEvents(cl_context context, Events events);

  Events get() const { return list_; }
  // `done` is the event of a flushed command that waits for the list. The result ends with it, and
  // fails if it or one of the replaced events does.
  Event with_failures(const Event& done) const;

 private:
  cl_context context_;
  std::vector<cl_event> list_;
  std::vector<Event> replaced_;
  std::vector<Event> proxies_;
};

}  // namespace zcopy::core
