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

using tools::refuse;
using tools::text;

class World {
 public:
  static std::vector<Kind> kinds();
  // `log` gets a line for each call, if it is given. A call that must not block fails once it has
  // done so for `patience`.
  static void play(const Sequence& sequence, std::chrono::seconds patience, std::ostream* log);

 private:
  // Imported memory goes back to its producer in calls that otherwise never block.
  enum class Blocks { kNever, kUnlessImported, kMaybe };
  struct Entry {
    Kind kind;
    void (World::*take)();
  };
  // One side of a copy.
  struct Side {
    zcopy_location location{};
    Handle* handle = nullptr;
    Spans rows;
    Span whole;
    Bytes* scratch = nullptr;  // Set for memory that only this copy uses.
    bool is_in_run = false;    // Its rows are a run's bytes on the device.
    std::string name;
  };
  struct Witness {
    std::string what;
    Expected expected;
    std::function<Bytes()> read;
  };
  using Wanted = std::function<bool(const Handle&)>;

  // world.cpp: the list of steps, and the start and the end of a sequence.
  static const std::vector<Entry>& entries();
  World(std::chrono::seconds patience, std::ostream* log);
  void set_up();
  void finish();

  // world_choices.cpp
  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }
  Span some_of(Span span);
  Span some_host_memory();
  Handle* some_handle(const Wanted& wanted = nullptr);
  Handle* some_buffer();
  Handle* mostly(const Wanted& wanted);
  zcopy_workspace* some_workspace();
  zcopy_workspace* workspace_in(cl_context context) const;
  Io& some_io();
  Io& some_idle_io();
  std::string some_name();
  std::string some_name_of(const Io& io);
  std::string some_name_for(const Handle& handle);
  cl::CommandQueue some_queue();

  // world_calls.cpp: calling, logging and comparing.
  std::string name_of(const Span& span) const;
  std::string name_of(const Handle& handle) const;
  std::string name_of(const cl::CommandQueue& queue);
  std::string name_of(const Io& io) const;
  static std::string name_of(const Plane& plane);
  void note(const std::string& line) const;
  bool call(const std::string& what, const Outcome& outcome, Blocks blocks,
            const std::function<zcopy_status()>& function);
  static void compare(const std::string& what, const uint8_t* seen, const int16_t* expected,
                      size_t bytes);
  void compare_host(const std::string& what, Span span) const;

  // world_host.cpp: the host's own use of memory, and its waits for that.
  void scribble(uint8_t* host, Span span);
  bool is_borrowed(Span span) const;
  void await_if(const std::function<bool(const Borrowed&)>& wanted);
  void await(Span span, bool runs_too);
  void await(const Borrowed& borrowed);
  void await_other_users(const Handle& handle, Span span);
  void give_up(Span span);
  void settle();
  void touch_host();

  // world_gates.cpp
  std::vector<cl_event> some_events(const cl::CommandQueue& queue);
  void hold_back(const cl::CommandQueue& queue, const cl::Event& gate);
  void hold_back(const cl::CommandQueue& queue);
  void gate();
  void open_gates();
  void import_fence();
  void export_fence();

  // world_streams.cpp
  Stream new_stream();
  Workspace new_workspace();
  Pool new_pool();
  void renew_stream();
  void renew_workspace();
  void join();
  void take();
  void set_stream();

  // world_rules.cpp: questions to the oracle.
  std::vector<Object*> objects_over(Span span);
  std::vector<Root*> roots_of(const Object& object);
  std::vector<const Region*> regions_of(const Object& object) const;
  std::vector<RunMemory*> runs_over(Span span);
  std::vector<RunMemory*> runs_of(const Object& object);
  bool is_bound_as_pointer(Span span) const;
  bool is_in_a_run(const Handle& handle) const;
  bool is_between_rows(Span span);
  bool device_has(Span span, bool writing, const Object* except = nullptr);
  bool may_change(const Object& object);
  std::shared_ptr<Region> region_around(const Object& object, Span span, zcopy_access access);
  Outcome map_outcome(const Handle& handle, Span span, zcopy_access access, bool through_handle);
  Outcome idle_outcome(const Handle& handle);
  Outcome launch_outcome(const Handle& handle, bool writing);

  // world_queries.cpp
  void check_queries();

  // world_buffers.cpp
  bool has_room() const;
  Handle& add_handle(Handle handle);
  Handle& add_root(zcopy_buffer* buffer, Object* object, zcopy_workspace* workspace);
  Handle& add_view(zcopy_buffer* buffer, Handle& parent, Span span);
  Object* add_object(Span span, zcopy_access access, zcopy_workspace* workspace);
  Span add_memory(size_t bytes);
  zcopy_buffer_options options_with_callback(Span span);
  static Callback* callback_in(const zcopy_buffer_options& options);
  std::optional<Outcome> wrap_outcome(Span span, zcopy_access access, Object::Kind kind);
  Object* wrapped_object(Span span, zcopy_access access, zcopy_workspace* workspace);
  static void keep_address(Handle& handle);
  void wrap();
  void allocate();
  void open_file();
  void adopt();
  void view();

  // world_images.cpp
  Plane some_image();
  static Plane layout_of(const zcopy_buffer* image);
  void wrap_image();
  void allocate_image();
  void view_image();
  void add_some_image();
  static Outcome image_view_outcome(const Handle& parent);

  // world_frames.cpp
  struct Picture;
  Picture some_picture();
  static void add_planes(Handle& handle, const Picture& picture);
  void give_back_to_producer(const Handle& frame);
  Handle* make_frame(Picture picture, size_t start, Span owned, Handle* parent,
                     zcopy_workspace* workspace, Outcome outcome);
  void wrap_frame();
  void view_frame();
  void import_frame();

  // world_imports.cpp
  static bool imports_memory();
  std::vector<Object*> other_imports(const Object& object);
  Outcome import_outcome(const Object& object, bool host_writes = false);
  bool follow_other_imports(const Object& object);
  bool is_clear_what_imports_do(const Run& run);
  std::optional<Outcome> new_import_outcome(zcopy_access access);
  void imported(Object& object, std::optional<bool> coherent);
  void import_memory();

  // world_releases.cpp
  void leave(Handle& handle);
  void release(Handle& handle);
  void release();

  // world_backings.cpp
  Root& reroot(Handle& handle, Object* object);
  void set_backing();
  void set_same_backing();
  Span moved_image(Handle& handle);
  void move();

  // world_kernels.cpp
  static Argument argument_for(zcopy_buffer* buffer, bool is_image, Plane plane);
  static Argument argument_for(const Handle& handle, size_t plane);
  void enqueue_kernel(const cl::CommandQueue& queue, const Argument& argument, const Spans& rows,
                      zcopy_access access, const std::string& what);
  void launch(const cl::CommandQueue& queue, const Argument& argument, const Spans& rows,
              zcopy_access access, const std::string& what);
  void launch();
  void use_name(Io& io, const std::string& name);

  // world_maps.cpp
  std::optional<Outcome> prepare_map(const Handle& handle, Span span, zcopy_access access);
  void mapped(Handle& handle, Span span, zcopy_access access, std::vector<MappedRow> rows,
              Event ready);
  void map_buffer(Handle& handle, Span span, zcopy_access access);
  void map_frame(Handle& handle, zcopy_access access);
  void touch(Handle& handle);
  void unmap(Handle& handle);
  void unmapped(Handle& handle);
  static void changed(Object& object, const cl::CommandQueue& queue);
  void map();
  void touch_map();
  void unmap();

  // world_copy_sides.cpp
  std::optional<Side> host_side(Span whole, const Plane& plane, bool is_target, Outcome& outcome);
  std::optional<Side> buffer_side(Handle& handle, const Spans& rows, size_t pitch, bool is_target,
                                  Outcome& outcome);
  std::optional<Side> some_side(size_t row_bytes, size_t rows, bool is_target, Handle* favourite,
                                Outcome& outcome);
  void prepare(const Side& to, const Side& from, Outcome& outcome);
  void copied(const Side& to, const Side& from, const std::shared_ptr<Event>& done);

  // world_copies.cpp
  bool copies_at_once(const Side& side, cl_context context) const;
  void copy(const Side& to, const Side& from, Outcome outcome, zcopy_workspace* workspace,
            const Stream* stream);
  void copy();
  void copy_in_run();

  // world_transfers.cpp
  void transfer();

  // world_pipeline.cpp
  void pipeline();

  // world_bindings.cpp
  Root* root_at(Span span, cl_context context);
  bool starts_a_frame(Span span);
  Outcome pointer_outcome(Span span, bool reading, bool writing, cl_context context);
  Outcome bind_outcome(const Root* root, zcopy_access access, bool reading, bool writing);
  void forget_steady_runs();
  void bound(Root& root);
  void bind(Io& io, const std::string& name, const Binding& binding);
  void bind_whole(Io& io, Handle& handle);
  Binding some_rows(Memory* memory, size_t column);
  void bind(Io& io);
  void bind();
  void bind_range();
  void bind_rows();
  void bind_side_by_side();
  void unbind_name();
  void unbind_buffer();

  // world_plans.cpp: what a run would have, and whether it may begin.
  Outcome add_name(const Io& io, const std::string& name, Run& run);
  static Outcome names_outcome(const Io& io);
  Outcome other_runs_outcome(const RunMemory& mine);
  Outcome plan(const Io& io, Run& run);

  // world_runs.cpp
  void waited_for(const Io& io);
  static void commit(RunMemory& memory);
  void forget_rival_inputs(Span written);
  bool prepare(const Run& run, const Outcome& outcome);
  bool is_steady(const Io& io, const Run& run);
  void begin(Io& io);
  void begun(Io& io, Run run);
  void read_inputs(const Io& io);
  void end(Io& io);
  void ended(Io& io, const std::shared_ptr<Event>& done);
  void run();
  void whole_run(Io& io);
  void whole_run();
  void wait_io();
  void release(Io& io);
  void released(Io& io);
  void release_io();

  // world_loops.cpp
  void promise();
  void end_promise();
  void ring_submit();
  void ring_collect();
  void ring_wait();
  void release_ring();

  // world_tuning.cpp
  void query_placement();
  void place();
  void tuning_step(Io& io);
  void tune();

  static constexpr size_t kOwnIos = 3;
  static constexpr size_t kSlots = 2;

  Rig& rig_ = Rig::instance();
  std::chrono::seconds patience_;
  std::ostream* log_;
  std::mt19937 random_;
  bool has_imports_ = false;

  zcopy_workspace* main_ = rig_.in_order.get();
  Workspace second_{nullptr};  // In the same context as the main one.
  std::array<Stream, 2> streams_{Stream(nullptr), Stream(nullptr)};
  Pool pool_{nullptr};
  std::vector<cl::CommandQueue> queues_;
  std::vector<cl::Event> kept_events_;    // Calls get them as bare handles.
  std::vector<cl::Event> unused_fences_;  // Imported, for the next call that takes events.

  std::list<Memory> memories_;
  std::vector<Memory*> blocks_;
  Memory* descriptor_ = nullptr;         // What imports share, where there can be any.
  const Object* last_import_ = nullptr;  // The one that was used last.
  std::list<Object> objects_;
  std::list<Root> roots_;
  std::list<Handle> handles_;
  std::array<Handle*, 7> slots_{};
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
