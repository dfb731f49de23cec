// The list of steps, and what all of them need to choose, call and check.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

using tools::refuse;
using tools::text;

constexpr size_t kBlocks = 4;
constexpr size_t kBlockStride = 65536;

// The second block is as badly aligned as one from malloc, and the last cannot be written.
uint8_t* block(size_t index) {
  static auto* const pages = [] {
    auto* made = new HostVector<uint8_t>((kBlocks + 1) * kBlockStride);
    uint8_t* last = made->data() + (kBlocks - 1) * kBlockStride;
    std::ranges::copy(test::pattern(kBytes, kBlocks - 1), last);
    test::set_writable(last, kBlockStride, false);
    return made;
  }();
  return pages->data() + index * kBlockStride + (index == 1 ? 16 : 0);
}

// Other drivers block in calls of their own choosing.
bool driver_never_blocks() {
  static const bool is_pocl =
      cl::Platform(
          cl::Device(test::shared_workspace().device(), true).getInfo<CL_DEVICE_PLATFORM>())
          .getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language";
  return is_pocl && !test::is_imitated_gpu();
}

}  // namespace

const std::vector<World::Entry>& World::entries() {
  static const std::vector<Entry> list{{{"set_up", 0}, &World::set_up},
                                       {{"gate", 6}, &World::gate},
                                       {{"open_gates", 1}, &World::open_gates},
                                       {{"settle", 1}, &World::settle},
                                       {{"touch_host", 6}, &World::touch_host},
                                       {{"renew_stream", 1}, &World::renew_stream},
                                       {{"renew_workspace", 1}, &World::renew_workspace},
                                       {{"wrap", 8}, &World::wrap},
                                       {{"wrap_image", 1}, &World::wrap_image},
                                       {{"allocate", 3}, &World::allocate},
                                       {{"open_file", 1}, &World::open_file},
                                       {{"adopt", 1}, &World::adopt},
                                       {{"view", 4}, &World::view},
                                       {{"release", 5}, &World::release},
                                       {{"set_backing", 1}, &World::set_backing},
                                       {{"move", 1}, &World::move},
                                       {{"take", 2}, &World::take},
                                       {{"launch", 10}, &World::launch},
                                       {{"map", 6}, &World::map},
                                       {{"touch_map", 2}, &World::touch_map},
                                       {{"unmap", 6}, &World::unmap},
                                       {{"copy", 6}, &World::copy},
                                       {{"transfer", 1}, &World::transfer},
                                       {{"pipeline", 1}, &World::pipeline},
                                       {{"bind", 10}, &World::bind},
                                       {{"unbind_name", 1}, &World::unbind_name},
                                       {{"unbind_buffer", 2}, &World::unbind_buffer},
                                       {{"run", 8}, &World::run},
                                       {{"whole_run", 6}, &World::whole_run},
                                       {{"wait_io", 1}, &World::wait_io},
                                       {{"set_stream", 2}, &World::set_stream},
                                       {{"release_io", 1}, &World::release_io},
                                       {{"place", 3}, &World::place},
                                       {{"tune", 1}, &World::tune},
                                       {{"promise", 4}, &World::promise},
                                       {{"ring_submit", 4}, &World::ring_submit},
                                       {{"ring_collect", 2}, &World::ring_collect},
                                       {{"release_ring", 1}, &World::release_ring}};
  return list;
}

std::vector<Kind> World::kinds() {
  std::vector<Kind> list;
  for (const Entry& entry : entries()) list.push_back(entry.kind);
  return list;
}

void World::play(const Sequence& sequence, std::ostream* log) {
  // After a failure the driver may still use anything, so the world is then left as it is.
  auto* world = new World(log);
  for (const Step& step : sequence) {
    const auto entry =
        std::ranges::find(entries(), step.kind, [](const Entry& e) { return e.kind.name; });
    if (entry == entries().end()) refuse("there is no step '", step.kind, "'");
    world->random_.seed(step.seed);
    (world->*entry->take)();
    world->check_queries();
  }
  world->random_.seed(0);
  world->finish();
  delete world;
}

World::World(std::ostream* log) : log_(log) {
  for (size_t i = 0; i < kBlocks; ++i) {
    const Bytes first = test::pattern(kBytes, i);
    if (i + 1 < kBlocks) std::ranges::copy(first, block(i));
    blocks_.push_back(
        &memories_.emplace_back(Memory{{first.begin(), first.end()}, block(i), i + 1 == kBlocks}));
  }
  second_ = Workspace::adopt(Stream(rig_.in_order).queue());
  for (Stream& stream : streams_) stream = Stream(rig_.in_order);
  pool_.emplace(rig_.in_order);
}

void World::set_up() {
  if (one_in(3)) main_ = rig_.out_of_order.get();
  // With fewer blocks to choose from, more calls meet on the same bytes.
  const size_t first = below(kBlocks);
  std::rotate(blocks_.begin(), blocks_.begin() + static_cast<ptrdiff_t>(first), blocks_.end());
  blocks_.resize(1 + below(kBlocks));
  for (Memory* memory : one_in(3) ? blocks_ : std::vector<Memory*>()) {
    note("register " + name_of(promised_.emplace_back(Span{memory, 0, kBytes})));
    check(zcopy_host_register(memory->host, kBytes));
  }
  if (main_ == rig_.out_of_order.get()) note("the main workspace's queue is out of order");
}

void World::finish() {
  note("-- the end");
  while (!promised_.empty()) end_promise();
  release_ring();
  for (Io& io : ios_) release(io);
  for (Handle* handle : slots_) {
    if (handle == nullptr) continue;
    // Memory that zcopy owns has nothing to write back to, so its bytes are read first.
    if (handle->attached() && handle->span.memory->host == nullptr && !handle->map &&
        regions_of(handle->object()).empty()) {
      void* bytes = nullptr;
      call(text("map ", name_of(*handle)), {}, Blocks::kMaybe,
           [&] { return zcopy_buffer_map(handle->buffer, ZCOPY_READ, &bytes); });
      compare(name_of(*handle), static_cast<uint8_t*>(bytes), handle->span.expected(),
              handle->span.bytes);
      check(zcopy_buffer_unmap(handle->buffer));
    }
    release(*handle);
  }
  settle();
  for (const Witness& witness : witnesses_) {
    compare(witness.what, witness.read().data(), witness.expected.data(), witness.expected.size());
  }
  for (Memory& memory : memories_) {
    if (memory.host == nullptr) continue;
    compare(name_of({&memory, 0, kBytes}), memory.host, memory.expected.data(), kBytes);
  }
  for (const Callback& callback : callbacks_) {
    if (callback.calls != (callback.allowed ? 1 : 0) || callback.early)
      refuse("a release callback ran ", callback.calls, " times, or too early");
  }
  rig_.forget_launches();
}

// Mostly whole quarters, so that ranges often are equal, nested or neighbours.
Span World::some_of(Span span) {
  if (one_in(2) || span.bytes < 4) return span;
  const size_t unit = one_in(4) ? 1 : span.bytes / 4;
  const size_t first = below(span.bytes / unit);
  return span.part(first * unit, (1 + below(span.bytes / unit - first)) * unit);
}

Span World::some_host_memory() {
  const size_t pick = below(kBlocks);
  return some_of({blocks_[pick % blocks_.size()], 0, kBytes});
}

Handle* World::some_handle() {
  const size_t first = below(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (Handle* handle = slots_[(first + i) % slots_.size()]) return handle;
  }
  return nullptr;
}

zcopy_workspace* World::some_workspace() {
  const size_t pick = below(6);
  return pick == 0 ? rig_.other_context.get() : pick == 1 ? second_.get() : main_;
}

Io& World::some_io() {
  Io& io = ios_[below(ring_ != nullptr ? ios_.size() : kOwnIos)];
  zcopy_workspace* workspace = some_workspace();
  if (io.io == nullptr) {
    io.first_queue = io.queue = cl::CommandQueue(zcopy_workspace_queue(workspace), true);
    call(text("create ", name_of(io), " on ", name_of(io.queue)), {}, Blocks::kNever,
         [&] { return zcopy_io_create(workspace, &io.io); });
  }
  return io;
}

cl::CommandQueue World::some_queue() {
  return cl::CommandQueue(
      one_in(3) ? streams_[below(2)].queue() : zcopy_workspace_queue(some_workspace()), true);
}

// Now and then, a gate of its own for the call to wait for.
std::vector<cl_event> World::some_events(const cl::CommandQueue& queue) {
  if (!one_in(5)) return {};
  note("the next call waits for a gate");
  const cl::UserEvent gate = rig_.gates.add(queue.getInfo<CL_QUEUE_CONTEXT>());
  witnesses_.push_back({"", {}, [gate] { return Bytes(); }});  // This keeps the event.
  return {gate()};
}

std::string World::name_of(const Span& span) const {
  const auto memory =
      std::ranges::find_if(memories_, [&](const Memory& m) { return &m == span.memory; });
  return text(span.memory->host != nullptr ? "block" : "memory",
              std::distance(memories_.begin(), memory), "[", span.offset, ":", span.end(), "]");
}

std::string World::name_of(const Handle& handle) const {
  const auto found = std::ranges::find_if(handles_, [&](const Handle& h) { return &h == &handle; });
  return text("buffer", std::distance(handles_.begin(), found));
}

std::string World::name_of(const cl::CommandQueue& queue) {
  auto found = std::ranges::find(queues_, queue(), [](const auto& known) { return known(); });
  if (found == queues_.end()) found = queues_.insert(found, queue);
  const bool far = queue.getInfo<CL_QUEUE_CONTEXT>()() == rig_.other_context.context();
  return text("queue", found - queues_.begin(), far ? " of the other context" : "");
}

std::string World::name_of(const Io& io) const { return text("io", &io - ios_.data()); }

void World::note(const std::string& line) const {
  if (log_ != nullptr) *log_ << "  " << line << std::endl;
}

bool World::call(const std::string& what, const Outcome& outcome, Blocks blocks,
                 const std::function<zcopy_status()>& function) {
  using namespace std::chrono_literals;
  note(what);
  const bool strict =
      driver_never_blocks() &&
      (blocks == Blocks::kNever || (blocks == Blocks::kUnlessImported && !has_imports_));
  zcopy_status status = ZCOPY_OK;
  if (rig_.gates.watch(strict ? 5s : 400us, [&] { status = function(); }) && strict)
    refuse("'", what, "' blocked");
  if (status == ZCOPY_OK) {
    if (!outcome.may_succeed)
      refuse("'", what, "' was not refused with ", zcopy_status_name(outcome.refusals.front()));
    return true;
  }
  if (std::ranges::find(outcome.refusals, status) == outcome.refusals.end())
    refuse("'", what, "' gave ", zcopy_status_name(status), ": ", zcopy_last_error());
  note(text("  refused with ", zcopy_status_name(status)));
  return false;
}

void World::compare(const std::string& what, const uint8_t* seen, const int16_t* expected,
                    size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    if (expected[i] != kUndefined && seen[i] != expected[i])
      refuse("byte ", i, " of ", what, " is ", int{seen[i]}, " instead of ", expected[i]);
  }
}

// The host writes new values.
void World::scribble(uint8_t* host, Span span) {
  const Bytes fresh = test::pattern(span.bytes, random_());
  std::ranges::copy(fresh, host);
  std::ranges::copy(fresh, span.expected());
  for (Object* object : objects_over(span)) {
    const std::vector<Root*> roots = roots_of(*object);
    object->stale |= std::ranges::any_of(roots, &Root::bound);
  }
}

// Waits for what the headers tell the user to wait for, and for nothing else.
void World::await(Span span, bool runs_too) {
  for (auto next = borrowed_.begin(); next != borrowed_.end();) {
    if (!next->span.overlaps(span) || (next->io != nullptr && !runs_too)) {
      ++next;
      continue;
    }
    const Borrowed borrowed = *next;
    next = borrowed_.erase(next);
    await(borrowed);
  }
}

void World::await(const Borrowed& borrowed) {
  call(text("wait until ", name_of(borrowed.span), " is free"), {}, Blocks::kMaybe, [&] {
    if (borrowed.event) borrowed.event->wait();
    if (borrowed.callback == nullptr) return ZCOPY_OK;
    const bool came = test::eventually([&] {
      if (borrowed.callback->calls > 0) return true;
      // The driver lets go only once the test's own queues have been flushed.
      for (const cl::CommandQueue& queue : queues_) queue.flush();
      return false;
    });
    if (!came) refuse("a release callback never ran");
    return ZCOPY_OK;
  });
  Callback* callback = borrowed.callback;
  if (callback == nullptr || !callback->poisons) return;
  compare(name_of(borrowed.span) + " in its release callback", callback->seen.data(),
          borrowed.span.expected(), borrowed.span.bytes);
  std::fill_n(borrowed.span.expected(), borrowed.span.bytes, 0xdd);
}

// The memory may be freed now, unless something else has it. Overwriting it at once exposes a
// kernel that reads it later, and a write-back that comes later.
void World::give_up(Span span) {
  if (span.memory->host == nullptr || !objects_over(span).empty() || is_bound_as_pointer(span) ||
      std::ranges::any_of(borrowed_, [&](const auto& b) { return b.span.overlaps(span); })) {
    return;
  }
  note(text("check and reuse ", name_of(span)));
  compare(name_of(span), span.host(), span.expected(), span.bytes);
  if (!span.memory->constant) scribble(span.host(), span);
}

void World::settle() {
  open_gates();
  note("finish every queue");
  for (const cl::CommandQueue& queue : queues_) queue.flush();
  for (const cl::CommandQueue& queue : queues_) queue.finish();
  for (; !borrowed_.empty(); borrowed_.pop_front()) await(borrowed_.front());
  for (Object& object : objects_)
    object.has_readers = object.has_writers = object.was_launched = false;
}

void World::gate() { hold_back(some_queue()); }

void World::hold_back(const cl::CommandQueue& queue) {
  note(text("hold back ", name_of(queue)));
  const std::vector<cl::Event> gate{rig_.gates.add(queue.getInfo<CL_QUEUE_CONTEXT>())};
  queue.enqueueBarrierWithWaitList(&gate);
  // On PoCL, a barrier with a wait list lets later commands overtake the barrier before it.
  if (queue() == rig_.out_of_order.queue()) queue.enqueueBarrierWithWaitList();
}

void World::open_gates() {
  note("open the gates");
  rig_.gates.open();
}

void World::touch_host() {
  const Span span = some_host_memory();
  const bool writing = !span.memory->constant && !one_in(3);
  for (Object* object : objects_over(span)) {
    const std::vector<Root*> roots = roots_of(*object);
    const bool is_hosts = std::ranges::any_of(roots, &Root::bound) && loans_of(*object).empty();
    // A handle with a release callback goes without waiting for the kernels that were given it.
    const bool shared = !std::ranges::all_of(roots, &Root::bound) ||
                        (object->was_shared && !object->callbacks.empty());
    if (!is_hosts || (shared && (object->has_readers || object->has_writers))) return;
  }
  for (const Io& io : ios_) {
    if (std::ranges::any_of(io.lent, [&](const Lent& l) { return l.span.overlaps(span); })) return;
  }
  await(span, true);
  note(text("the host ", writing ? "reads and writes " : "reads ", name_of(span)));
  compare(name_of(span), span.host(), span.expected(), span.bytes);
  if (writing) scribble(span.host(), span);
}

void World::renew_stream() {
  Stream& stream = streams_[below(2)];
  call(text("release the stream of ", name_of(cl::CommandQueue(stream.queue(), true))), {},
       Blocks::kMaybe, [&] {
         stream = Stream(rig_.in_order);
         if (one_in(3)) pool_.emplace(rig_.in_order);
         if (one_in(3)) pool_->trim();
         return ZCOPY_OK;
       });
}

void World::renew_workspace() {
  call(text("release the workspace of ", name_of(cl::CommandQueue(second_.queue(), true))), {},
       Blocks::kMaybe, [&] {
         second_ = Workspace::adopt(Stream(rig_.in_order).queue());
         return ZCOPY_OK;
       });
}

}  // namespace zcopy::model
