// One enqueued command. A hook says what the command does with each object and with host memory,
// which applies the rules, and then submits it.
#pragma once

#include "check/pending.hpp"

namespace zcopy::checker {

// How long the checker waits for the program's earlier commands before it leaves a check out.
double patience();
// Set while the driver runs a function of the program's, where nothing may wait.
inline thread_local bool in_callback = false;

// The bytes of an object that a command touches. They are empty if the driver will refuse it.
struct Part {
  std::shared_ptr<Object> object;
  Spans spans;

  explicit operator bool() const { return !spans.empty(); }
};

class Command {
 public:
  Command(const char* name, const Enqueue& enqueue, Role role = Role::kWork);

  const Use& use() const { return use_; }
  const Enqueue& enqueue() const { return enqueue_; }
  const Clock& past() const { return moment_.past; }

  // These need State::mutex.
  void name_kernel(const std::string& kernel, const std::string& argument);
  // Whether the checker may wait for this command, or for its turn.
  bool may_wait() const;
  // Whether this is one of the uses at this place in the program that get the costly checks.
  bool is_sampled(size_t key) const;

  // An earlier command that nothing orders with this one, and that surely writes some of the bytes.
  const Access* rival_writer(const Family& family, const Spans& spans) const;
  void touches(const Object& object, const Touch& touch);
  // The object's host memory must stay allocated until the command has ended.
  void borrows_wrapped(const Object& object);
  // Bytes among these that nothing can have written before the command runs.
  Spans unwritten(const Object& object, const Spans& spans) const;
  void check_written(const Object& object, const Spans& spans);

  void reads(const std::shared_ptr<Object>& object, const Spans& spans);
  void writes(const std::shared_ptr<Object>& object, const Spans& spans);
  void copies(const Part& from, const Part& to);
  void maps(const Object& object, const Map& map);
  // Takes the newest map with that pointer out of the object's family. Null if there is none.
  std::shared_ptr<Map> unmaps(const Object& object, const void* pointer);
  // `surely` is false for a kernel's argument that it is merely allowed to write.
  void may_write(const std::shared_ptr<Object>& object, const Spans& spans, bool surely);
  // Transfers between an object and its own host memory.
  void fetches(const std::shared_ptr<Object>& object, const Spans& spans);
  void publishes(const std::shared_ptr<Object>& object, const Spans& spans);
  void check_maps(const std::shared_ptr<Object>& object, const Spans& spans, bool writes,
                  bool surely = true);
  static void check_overlaps(const Object& object);
  void check_host_writes(const Object& object, const Spans& spans) const;

  // Transfers between the object and any host addresses.
  void downloads_to(const Object& object, const Spans& addresses, bool blocking);
  void uploads_from(const Object& object, const Spans& addresses, bool blocking);
  void then(Action action) { actions_.push_back(std::move(action)); }

  // For a command that the checker carries out as another.
  void disguise_as(cl_command_type type) { disguise_ = type; }
  // Call this without State::mutex.
  cl_int submit(cl_bool blocking, const Submit& enqueue);

 private:
  // It stands only if the driver accepts the command.
  struct Finding {
    Kind kind;
    std::shared_ptr<const Subject> subject;
    Use use;
    std::string what;
    Use other{};
  };

  bool is_unordered_with(const Family& family, const Access& earlier) const;
  void fills_host(const Spans& addresses);
  void hide_once_arrived(cl_event event);

  Use use_;
  Enqueue enqueue_;
  Moment moment_;
  std::vector<Action> actions_;
  std::vector<Finding> findings_;
  std::optional<cl_command_type> disguise_;
  std::shared_ptr<const Subject> hidden_source_;
};

// Whether the driver has yet to write any of the addresses. Needs State::mutex.
bool is_incoming(const Spans& addresses);

// These two need State::mutex. The program knows that the commands have ended, or may know it.
void program_learns(const Clock& clock, bool surely);
// Something that the checker cannot follow may use any memory, and wait for any command.
void expect_anything();

}  // namespace zcopy::checker
