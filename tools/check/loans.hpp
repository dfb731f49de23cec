// Host memory that commands may use until the program has seen them end. All but start_loans need
// State::mutex.
#pragma once

#include "check/state.hpp"

namespace zcopy::checker {

// From now on, freeing lent memory is a finding.
void start_loans();

void lend(Span addresses, size_t ticket, const std::shared_ptr<const Subject>& subject,
          const Use& use);
bool is_lent(const Spans& addresses);
// For memory that is the driver's, which may free it as soon as it is unmapped.
void forget_loans(const Spans& addresses);

// The target of a non-blocking read is hidden, from when it has arrived until the program knows
// that. Its whole pages are trapped, and its other bytes are made visibly wrong if private.
void plan_to_hide(const Spans& target, size_t ticket);
void hide_target(size_t ticket, const Hazard& hazard);
// For a later command that uses those addresses.
void show_targets(const Spans& addresses);

// Ends the loans of the commands that the program has seen end.
void end_loans();

}  // namespace zcopy::checker
