// Commands that the program has enqueued and not yet seen end.
//
// A command counts as ended only when the program could know it: at a wait, a blocking call or an
// event query. That makes findings independent of how fast the driver happens to be.
#pragma once

#include <functional>

#include "check/state.hpp"

namespace zcopy::check {

// Runs with State::mutex held. The flag says whether the command was carried out.
using Action = std::function<void(bool succeeded)>;

// Takes over one reference to the event.
void when_ended(cl_event event, std::vector<Action> actions);

// Runs the actions of the commands that have ended, and reveals what they made stale.
void synchronise();

// Comparing memory takes time. This is false once it has taken a third of the program's, except for
// small objects. Call with State::mutex held; the work is timed until the Allowance is destroyed.
class Allowance {
 public:
  Allowance(const Subject& subject, size_t bytes);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  explicit operator bool() const { return granted_; }

 private:
  double start_;
  bool granted_;
};

// The sources of non-blocking writes. Call these with State::mutex held.
Action watch_source(const Spans& addresses, std::shared_ptr<const Subject> subject, const Use& use);
// Gives up on sources that may lawfully change from now on, after one last look.
void stop_watching_sources(const Spans& addresses);

}  // namespace zcopy::check
