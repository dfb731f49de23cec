// Host memory that commands use until the program has seen them end. All but start_loans need
// State::mutex.
#pragma once

#include "check/step.hpp"

namespace zcopy::checker {

// From now on, freeing lent memory is a finding.
void start_loans();
// Whether the checker learns of memory that is freed.
bool sees_frees();

void lend(Span addresses, const Step& step, const Object& object);
Spans lent_among(const Spans& addresses);
// For memory that is the driver's, which may free it as soon as it is unmapped.
void forget_loans(const Spans& addresses);
// Ends the loans of the commands that the program has seen end.
void end_loans();
// For the child of a fork.
void abandon_loans();

// The addresses that commands have yet to write, but for those of wraps.
Spans incoming();
void device_may_write(Step& step, const Spans& addresses);
// Gives up on sources of writes that may lawfully change from now on, after one last look.
void stop_watching_sources(const Spans& addresses);

// Reports addresses that run past their allocation, and then returns false.
bool check_host_range(const Object& object, const Spans& addresses, const Use& use);

// Transfers between the object and any host addresses.
void downloads_to(Step& step, const Object& object, const Spans& addresses);
void uploads_from(Step& step, const Object& object, const Spans& addresses, bool is_own_memory);

}  // namespace zcopy::checker
