// Commands that the program has enqueued and not yet seen end.
//
// A command counts as ended only when the program could know it: at a wait, a blocking call or an
// event query. That makes findings independent of how fast the driver happens to be.
#pragma once

#include <functional>

#include "check/state.hpp"

namespace zcopy::checker {

// Runs with State::mutex held. The flag says whether the command was carried out.
using Action = std::function<void(bool succeeded)>;

// Takes over one reference to the event.
void when_ended(cl_event event, std::vector<Action> actions);

// Runs the actions of the commands that have ended, and reveals what they made stale.
void synchronise();

// The sources of non-blocking writes. Call these with State::mutex held.
Action watch_source(const Spans& addresses, std::shared_ptr<const Subject> subject, const Use& use);
// Gives up on sources that may lawfully change from now on, after one last look.
void stop_watching_sources(const Spans& addresses);

}  // namespace zcopy::checker
