// Plays one sequence on zcopy and on the oracle, and throws at the first difference.
//
// Each step does something that the headers allow, or something that they say is refused. It is
// skipped where they leave the result to the user, as for a race between two queues.
#pragma once

#include <random>

#include "common/text.hpp"
#include "model/oracle.hpp"
#include "model/sequence.hpp"

namespace zcopy::model {

class World {
 public:
  static std::vector<Kind> kinds();
  // `log` gets a line for each call, if it is given.
  static void play(const Sequence& sequence, std::ostream* log);

 private:
  // Imported memory goes back to its producer in calls that otherwise never block.
  enum class Blocks { kNever, kUnlessImported, kMaybe };
  struct Entry {
    Kind kind;
    void (World::*take)();
  };
  struct Side;
  struct Witness {
    std::string what;
    Expected expected;
    std::function<Bytes()> read;
  };

  static const std::vector<Entry>& entries();
  explicit World(std::ostream* log);
  void finish();

  // world.cpp: choosing, calling and checking.
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }
  Span some_of(Span span);
  Span some_host_memory();
  Handle* some_handle();
  zcopy_workspace* some_workspace();
  Io& some_io();
  cl::CommandQueue some_queue();
  std::vector<cl_event> some_events(const cl::CommandQueue& queue);
  std::string name_of(const Span& span) const;
  std::string name_of(const Handle& handle) const;
  std::string name_of(const cl::CommandQueue& queue);
  std::string name_of(const Io& io) const;
  void note(const std::string& line) const;
  bool call(const std::string& what, const Outcome& outcome, Blocks blocks,
            const std::function<zcopy_status()>& function);
  static void compare(const std::string& what, const uint8_t* seen, const int16_t* expected,
                      size_t bytes);
  void scribble(uint8_t* host, Span span);
  void await(Span span, bool runs_too);
  void await(const Borrowed& borrowed);
  void give_up(Span span);
  void settle();
  void set_up();
  void hold_back(const cl::CommandQueue& queue);
  void gate();
  void open_gates();
  void touch_host();
  void renew_stream();
  void renew_workspace();

  // world_rules.cpp: questions to the oracle.
  std::vector<Object*> objects_over(Span span);
  std::vector<Root*> roots_of(const Object& object);
  std::vector<const Region*> regions_of(const Object& object) const;
  std::vector<Lent*> loans_of(const Object& object);
  bool is_bound_as_pointer(Span span) const;
  bool device_has(Span span, bool writing, const Object* except = nullptr);
  bool may_change(const Object& object);
  std::shared_ptr<Region> region_around(const Object& object, Span span, zcopy_access access);
  Outcome map_outcome(const Handle& handle, Span span, zcopy_access access, bool through_handle);
  Outcome idle_outcome(const Handle& handle);
  Outcome launch_outcome(const Handle& handle, bool writing);
  void check_queries();

  // world_buffers.cpp
  Handle& add_root(zcopy_buffer* buffer, Object* object, zcopy_workspace* workspace);
  Object* add_object(Span span, zcopy_access access, zcopy_workspace* workspace);
  Span add_memory(size_t bytes);
  zcopy_buffer_options options_with_callback(Span span);
  std::optional<Outcome> wrap_outcome(Span span, zcopy_access access, bool is_image);
  Object* wrapped_object(Span span, zcopy_access access, zcopy_workspace* workspace);
  void leave(Root& root);
  Root& reroot(Handle& handle, Object* object);
  void release(Handle& handle);
  void wrap();
  void wrap_image();
  void allocate();
  void open_file();
  void adopt();
  void view();
  void release();
  void set_backing();
  void move();
  void take();

  // world_access.cpp
  Argument argument_for(zcopy_buffer* buffer, bool is_image);
  std::vector<Span> rows_of(const Object* object, Span span);
  void enqueue_kernel(const cl::CommandQueue& queue, const Argument& argument,
                      const std::vector<Span>& rows, zcopy_access access, const std::string& what);
  void launch(const cl::CommandQueue& queue, const Argument& argument,
              const std::vector<Span>& rows, zcopy_access access, const std::string& what);
  void await_other_users(const Handle& handle, Span span);
  void touch(Handle& handle);
  void unmapped(Handle& handle);
  static void changed(Object& object, const cl::CommandQueue& queue);
  void launch();
  void map();
  void touch_map();
  void unmap();

  // world_copies.cpp
  std::optional<Side> side_of(Handle* handle, Span whole, size_t row_bytes, size_t pitch,
                              bool is_target, Outcome& outcome);
  std::optional<Side> some_side(size_t row_bytes, size_t rows, bool is_target, Handle* favourite,
                                Outcome& outcome);
  void prepare(const Side& to, const Side& from, Outcome& outcome);
  void copied(const Side& to, const Side& from, const std::shared_ptr<Event>& done);
  void copy();
  void transfer();
  void pipeline();

  // world_runs.cpp
  Root* root_at(Span span, cl_context context);
  Outcome pointer_outcome(Span span, bool reading, bool writing, cl_context context);
  Outcome bind_outcome(const Root& root, bool reading, bool writing);
  void bound(Root& root);
  void waited_for(Io& io);
  void commit(Lent& lent);
  void bind(Io& io);
  void bind();
  void unbind_name();
  void unbind_buffer();
  Outcome plan(Io& io, std::list<Lent>& plan, std::map<std::string, Lent*>& lent_as,
               std::vector<Root*>& roots);
  void begin(Io& io);
  void lend(Io& io, std::list<Lent> lent, std::map<std::string, Lent*> lent_as,
            const std::vector<Root*>& roots);
  void read_inputs(const Io& io);
  void use_name(Io& io, const std::string& name);
  void end(Io& io);
  void ended(Io& io, const std::shared_ptr<Event>& done);
  void run();
  void whole_run();
  void wait_io();
  void set_stream();
  void release(Io& io);
  void released(Io& io);
  void release_io();

  // world_loops.cpp
  void promise();
  void end_promise();
  void ring_submit();
  void ring_collect();
  void release_ring();

  // world_tuning.cpp
  void place();
  void tuning_step(Io& io);
  void tune();

  static constexpr size_t kOwnIos = 3;
  static constexpr size_t kSlots = 2;

  Rig& rig_ = Rig::instance();
  std::ostream* log_;
  std::mt19937 random_;
  bool has_imports_ = false;

  zcopy_workspace* main_ = rig_.in_order.get();
  Workspace second_{nullptr};  // In the same context as the main one.
  std::array<Stream, 2> streams_{Stream(nullptr), Stream(nullptr)};
  std::optional<Pool> pool_;
  std::vector<cl::CommandQueue> queues_;

  std::list<Memory> memories_;
  std::vector<Memory*> blocks_;
  std::list<Object> objects_;
  std::list<Root> roots_;
  std::list<Handle> handles_;
  std::array<Handle*, 6> slots_{};
  std::array<Io, kOwnIos + kSlots> ios_;  // The last are the ring's.
  zcopy_ring* ring_ = nullptr;
  uint64_t submitted_ = 0;
  uint64_t collected_ = 0;
  std::list<Span> promised_;
  std::list<Callback> callbacks_;
  std::list<Borrowed> borrowed_;
  std::list<Bytes> scratch_;
  std::vector<Witness> witnesses_;
};

}  // namespace zcopy::model
