// One command on its way through the checker.
//
// Some rules apply as it is enqueued. Those that need to know what kernels did wait until the
// program has seen it end, and then apply in the order of enqueuing. Neither depends on how fast
// the driver is, so a program that makes the same calls gets the same verdict.
#pragma once

#include "check/state.hpp"

namespace zcopy::checker {

// Set while the driver runs a function of the program's, where nothing may wait.
inline thread_local bool in_callback = false;
inline std::atomic<int> running_callbacks{0};

// Runs with State::mutex held. The flag says whether the command was carried out.
using Action = std::function<void(bool succeeded)>;

// What has to be read from the device before a step can be judged. Hold no Mutex.
class Evidence {
 public:
  virtual ~Evidence() = default;
  virtual void request() = 0;
  // Returns false if it has to be asked again later.
  virtual bool receive() = 0;
};

// What is left of a step once it is submitted.
struct Judgement;

class Step {
 public:
  explicit Step(const Command& command, std::string kernel = "");

  const Command& command() const { return command_; }
  const Use& use() const { return *use_; }
  const std::shared_ptr<const Use>& shared_use() const { return use_; }
  const std::shared_ptr<const Moment>& moment() const { return moment_; }

  // These need State::mutex.
  // It is judged after the earlier steps that use the same family.
  void uses(const Object& object);
  // It may touch memory that it does not name, so no page is watched until it has ended.
  void may_touch_anything();
  void then(Action action);
  void needs(std::shared_ptr<Evidence> evidence);
  // Whether the checker may wait for this command, or for its turn.
  bool may_wait() const;
  // Waits for the command once it is submitted, and then runs this, with State::mutex held.
  void awaits(std::function<void()> arrived) { arrived_ = std::move(arrived); }

  // Call this without State::mutex. It must be called.
  cl_int submit(const Submit& enqueue);

 private:
  const Command& command_;
  std::shared_ptr<const Use> use_;
  std::shared_ptr<const Moment> moment_;
  std::shared_ptr<Judgement> judgement_;
  std::function<void()> arrived_;
};

// Waits until the command has ended, and returns false if a callback holds it up. Hold no Mutex.
bool wait_unless_held_up(cl_command_queue queue, cl_event event);
// The same for one of the program's, with a gap in that case. Returns whether its command
// succeeded. Hold no Mutex.
bool wait_patiently(cl_command_queue queue, cl_event event);

// Whether a blocking call that returned this has waited.
bool has_waited(cl_int code);

// These need State::mutex.
// Whether the commands will end if this thread does nothing more.
bool may_wait_for(const Clock& clock);
// The program knows that the commands have ended, or at least may know it.
void program_learns(const Clock& clock);
// The checker has waited for them, and the program has not.
void checker_learns(const Clock& clock);
// Whether every command that may still run, but for these, is a launch that leaves the family
// alone.
bool only_others_launches_are_left(const Clock& ended, const Family* family);
// Whether a command that may touch any memory may still run.
bool is_anything_in_use();
// As the process ends, judges what needs no evidence.
void judge_leftovers();
// For the child of a fork.
void abandon_steps();

// Judges the steps that are known to have ended, and watches what they left stale. Hold no Mutex.
void settle();

}  // namespace zcopy::checker
