// Steps on ios: bindings and runs.
#include "model/world.hpp"

namespace zcopy::model {

using tools::text;

namespace {

cl_context context_of(const Io& io) { return io.queue.getInfo<CL_QUEUE_CONTEXT>()(); }

// Whether each byte of `wanted` is in one of the spans.
bool covered(const std::vector<Span>& spans, Span wanted) {
  for (size_t i = 0; i < wanted.bytes; ++i) {
    if (std::ranges::none_of(spans, [&](Span s) { return s.contains(wanted.part(i, 1)); }))
      return false;
  }
  return true;
}

bool any_overlap(const std::vector<Span>& some, const std::vector<Span>& others) {
  return std::ranges::any_of(some, [&](Span one) {
    return std::ranges::any_of(others, [&](Span other) { return one.overlaps(other); });
  });
}

}  // namespace

// The buffer that a pointer to these bytes binds: one that is bound already, or else the oldest.
Root* World::root_at(Span span, cl_context context) {
  for (const Object* object : objects_over(span)) {
    if (object->span.offset != span.offset || !object->span.contains(span) ||
        object->context != context || object->image_pitch != 0) {
      continue;
    }
    const std::vector<Root*> roots = roots_of(*object);
    const auto found = std::ranges::find_if(roots, &Root::bound);
    return found != roots.end() ? *found : roots.front();
  }
  return nullptr;
}

Outcome World::pointer_outcome(Span span, bool reading, bool writing, cl_context context) {
  Outcome outcome;
  const Root* root = root_at(span, context);
  if (root != nullptr) outcome = bind_outcome(*root, reading, writing);
  for (const Object* object : objects_over(span)) {
    if (root != nullptr && object == root->object) continue;
    outcome.refuse_if(writing || writes(object->device_access), ZCOPY_ERROR_OVERLAP);
  }
  return outcome;
}

Outcome World::bind_outcome(const Root& root, bool reading, bool writing) {
  Outcome outcome;
  const zcopy_access access = root.object->device_access;
  outcome.refuse_if((reading && !reads(access)) || (writing && !writes(access)),
                    ZCOPY_ERROR_INVALID_ARGUMENT);
  outcome.refuse_if(!root.bound && !regions_of(*root.object).empty(), ZCOPY_ERROR_MAPPED);
  return outcome;
}

void World::bound(Root& root) {
  if (std::exchange(root.bound, true)) return;
  for (Io& io : ios_) io.unchanged = false;
  // The binding has waited for every kernel that may have used the buffer.
  if (roots_of(*root.object).size() == 1)
    root.object->has_readers = root.object->has_writers = false;
}

void World::waited_for(Io& io) {
  std::erase_if(borrowed_, [&](const Borrowed& borrowed) { return borrowed.io == &io; });
}

void World::commit(Lent& lent) {
  for (const Span& output : lent.outputs) {
    for (const Span& row : rows_of(lent.object, output)) {
      std::copy_n(&lent.on_device.expected[row.offset], row.bytes, row.expected());
    }
  }
}

void World::bind(Io& io) {
  const std::string name = std::array{"in", "in2", "out", "out2", "update", "in"}[below(6)];
  Binding binding;
  binding.handle = one_in(2) ? some_handle() : nullptr;
  Outcome outcome;
  Root* root = nullptr;
  if (const Handle* handle = binding.handle) {
    root = handle->root;
    binding.bytes =
        handle->object().image_pitch != 0 ? handle->span.bytes : some_of(handle->span).bytes;
    outcome = bind_outcome(*root, name_reads(name), name_writes(name));
    outcome.refuse_if(!handle->attached(), ZCOPY_ERROR_RELEASED);
    outcome.refuse_if(handle->object().context != context_of(io), ZCOPY_ERROR_WRONG_OWNER);
  } else {
    binding.pointer = some_host_memory();
    if (binding.pointer.memory->constant && name_writes(name)) return;
    await(binding.pointer, false);
    root = root_at(binding.pointer, context_of(io));
    outcome = pointer_outcome(binding.pointer, name_reads(name), name_writes(name), context_of(io));
  }
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);

  const Span span = binding.span();
  if (!call(text("bind ", name_of(span),
                 binding.handle != nullptr ? " of " + name_of(*binding.handle) : "", " as '", name,
                 "' of ", name_of(io)),
            outcome, Blocks::kMaybe, [&] {
              if (binding.handle != nullptr) {
                const auto set = !name_writes(name) ? zcopy_set_input_buffer
                                 : name_reads(name) ? zcopy_set_inout_buffer
                                                    : zcopy_set_output_buffer;
                return set(io.io, name.c_str(), binding.handle->buffer, span.bytes);
              }
              if (!name_writes(name))
                return zcopy_set_input(io.io, name.c_str(), span.host(), span.bytes);
              return (name_reads(name) ? zcopy_set_inout : zcopy_set_output)(
                  io.io, name.c_str(), span.host(), span.bytes);
            })) {
    return;
  }
  if (root != nullptr) bound(*root);
  for (Io& any : ios_) any.unchanged = false;
  const auto [entry, is_new] = io.bindings.try_emplace(name, binding);
  if (is_new) return;
  const Binding old = std::exchange(entry->second, binding);
  waited_for(io);
  if (old.handle == nullptr) give_up(old.pointer);
}

void World::bind() { bind(some_io()); }

void World::unbind_name() {
  Io& io = some_io();
  const std::string name = std::array{"in", "out", "update"}[below(3)];
  Outcome outcome;
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(!io.bindings.contains(name), ZCOPY_ERROR_UNKNOWN_NAME);
  if (!call(text("unbind '", name, "' of ", name_of(io)), outcome, Blocks::kMaybe,
            [&] { return zcopy_io_unbind(io.io, name.c_str()); })) {
    return;
  }
  const Binding old = io.bindings.extract(name).mapped();
  for (Io& any : ios_) any.unchanged = false;
  waited_for(io);
  if (old.handle == nullptr) give_up(old.pointer);
}

void World::unbind_buffer() {
  const Handle* handle = some_handle();
  if (handle == nullptr) return;
  Object& object = handle->object();
  const bool changes = handle->root->bound || !handle->attached();
  if (changes && !may_change(object)) return;
  const Outcome outcome = changes ? idle_outcome(*handle) : Outcome();
  if (changes && outcome.may_succeed) await_other_users(*handle, object.span);
  if (!call(text("make ", name_of(*handle), " ordinary"), outcome, Blocks::kUnlessImported,
            [&] { return zcopy_buffer_unbind(handle->buffer); }) ||
      !changes) {
    return;
  }
  for (Io& io : ios_) io.unchanged = false;
  handle->root->bound = false;
  object.stale = false;
  changed(object, handle->root->home);
}

// Fills in what the io would lend, and which buffers that binds.
Outcome World::plan(Io& io, std::list<Lent>& plan, std::map<std::string, Lent*>& lent_as,
                    std::vector<Root*>& roots) {
  Outcome outcome;
  for (const auto& [name, binding] : io.bindings) {
    if (binding.handle != nullptr && !binding.handle->attached()) continue;
    Span array = binding.span();
    bool reading = false;
    bool writing = false;
    for (const auto& [other_name, other] : io.bindings) {
      if (binding.handle != nullptr || other.handle != nullptr || !other.pointer.overlaps(array))
        continue;
      const bool same = other.pointer.offset == array.offset;
      outcome.refuse_if(!same && name_writes(name) && name_writes(other_name) &&
                            other.pointer.overlaps(binding.pointer),
                        ZCOPY_ERROR_OVERLAP);
      if (!same) continue;
      array.bytes = std::max(array.bytes, other.pointer.bytes);
      reading |= name_reads(other_name);
      writing |= name_writes(other_name);
    }
    Root* root = binding.handle != nullptr ? binding.handle->root : root_at(array, context_of(io));
    if (binding.handle == nullptr) {
      for (const zcopy_status status :
           pointer_outcome(array, reading, writing, context_of(io)).refusals) {
        outcome.refuse_if(true, status);
      }
    }
    Object* object = root != nullptr ? root->object : nullptr;
    if (root != nullptr) {
      roots.push_back(root);
      array = object->span;
      outcome.refuse_if(object->context != context_of(io), ZCOPY_ERROR_WRONG_OWNER);
      outcome.refuse_if(!regions_of(*object).empty(), ZCOPY_ERROR_MAPPED);
    }
    auto lent = std::ranges::find_if(
        plan, [&](const Lent& other) { return other.object == object && other.span == array; });
    if (lent == plan.end()) lent = plan.insert(lent, Lent{object, array, {}, {}, {}});
    if (name_reads(name)) lent->inputs.push_back(binding.span());
    if (name_writes(name)) lent->outputs.push_back(binding.span());
    lent_as[name] = &*lent;
  }

  for (const Lent& mine : plan) {
    for (const Io& other_io : ios_) {
      for (const Lent& other : other_io.lent) {
        if (!other.span.overlaps(mine.span)) continue;
        outcome.refuse_if(any_overlap(mine.outputs, other.inputs) ||
                              any_overlap(mine.outputs, other.outputs) ||
                              any_overlap(mine.inputs, other.outputs),
                          ZCOPY_ERROR_IN_RUN);
        // Runs that share a cl_mem can only read the same bytes of it.
        const bool same_bytes =
            mine.inputs == other.inputs || (mine.object == nullptr && other.object == nullptr) ||
            (loans_of(*(mine.object != nullptr ? mine.object : other.object)).size() == 1 &&
             std::ranges::all_of(mine.inputs, [&](Span s) { return covered(other.inputs, s); }));
        outcome.may_refuse_if(!mine.outputs.empty() || !other.outputs.empty() ||
                                  (mine.object == other.object && !same_bytes) ||
                                  (mine.object != nullptr && loans_of(*mine.object).size() > 1),
                              ZCOPY_ERROR_IN_RUN);
      }
    }
  }
  return outcome;
}

void World::begin(Io& io) {
  std::list<Lent> lent;
  std::map<std::string, Lent*> lent_as;
  std::vector<Root*> roots;
  const Outcome outcome = plan(io, lent, lent_as, roots);
  bool steady = io.unchanged;
  for (const Lent& one : lent) {
    for (const Object* object : objects_over(one.span)) {
      steady &= object->context == context_of(io);
      // Another handle's map or upload is not this io's to wait for.
      if ((object != one.object || object->was_shared) &&
          (object->has_writers || !regions_of(*object).empty()) && outcome.may_succeed) {
        return;
      }
    }
    for (const Io& other : ios_) {
      for (const Lent& theirs : other.lent)
        steady &= !theirs.span.overlaps(one.span) || context_of(other) == context_of(io);
    }
    for (auto next = borrowed_.begin(); next != borrowed_.end();) {
      const auto borrowed = next++;
      if (!borrowed->span.overlaps(one.span)) continue;
      steady &= borrowed->io == &io;
      if (borrowed->io != nullptr || (one.object != nullptr && borrowed->through == one.object))
        continue;
      await(*borrowed);
      borrowed_.erase(borrowed);
    }
  }
  if (one_in(6) && !io.bindings.empty() && outcome.refusals.empty()) {
    const auto& [name, binding] = *io.bindings.begin();
    if (binding.handle == nullptr) {
      call(text("ask for the placement of '", name, "'"), {}, Blocks::kMaybe,
           [&, &name = name] { return zcopy_io_placement(io.io, name.c_str(), nullptr, nullptr); });
    }
  }
  const std::vector<cl_event> after = some_events(io.queue);
  const Blocks blocks = steady && after.empty() ? Blocks::kUnlessImported : Blocks::kMaybe;
  if (!call(text("begin ", name_of(io)), outcome, blocks, [&] {
        return after.empty() ? zcopy_io_begin(io.io)
                             : zcopy_io_begin_after(io.io, after.size(), after.data());
      })) {
    return;
  }
  lend(io, std::move(lent), std::move(lent_as), roots);
}

void World::lend(Io& io, std::list<Lent> lent, std::map<std::string, Lent*> lent_as,
                 const std::vector<Root*>& roots) {
  for (Root* root : roots) bound(*root);
  for (Lent& one : lent) {
    one.on_device.expected.assign(one.span.end(), kUndefined);
    for (const Span& input : one.inputs) {
      std::copy_n(input.expected(), input.bytes, &one.on_device.expected[input.offset]);
    }
    if (one.object != nullptr && one.object->was_shared) changed(*one.object, io.queue);
  }
  io.lent = std::move(lent);
  io.lent_as = std::move(lent_as);
  io.in_run = io.unchanged = true;
}

void World::use_name(Io& io, const std::string& name) {
  const Binding& binding = io.bindings.at(name);
  if (!io.lent_as.contains(name) || (binding.handle != nullptr && !binding.handle->attached()))
    return;
  Lent& lent = *io.lent_as[name];
  const Span span{&lent.on_device, binding.span().offset, binding.span().bytes};
  const bool is_image = lent.object != nullptr && lent.object->image_pitch != 0;
  zcopy_buffer* buffer = nullptr;
  const zcopy_status status = zcopy_io_buffer(io.io, name.c_str(), &buffer);
  // The buffer that a pointer stood for may have been released in this run.
  if (status == ZCOPY_ERROR_RELEASED && lent.object != nullptr && lent.object->was_shared) return;
  check(status);
  zcopy_access access = !name_writes(name) ? ZCOPY_READ
                        : name_reads(name) ? ZCOPY_READ_WRITE
                                           : ZCOPY_WRITE;
  if (is_image && writes(access)) access = ZCOPY_WRITE;
  const std::string what = text("'", name, "' of ", name_of(io));
  launch(io.queue, argument_for(buffer, is_image), rows_of(lent.object, span), access, what);
}

// The host goes on reading what it has published, as a decoder reads a frame.
void World::read_inputs(const Io& io) {
  for (const Lent& lent : io.lent) {
    const bool only_read = lent.object == nullptr || !writes(lent.object->device_access);
    if (!only_read || !lent.outputs.empty() || lent.span.memory->host == nullptr) continue;
    for (const Span& input : lent.inputs) {
      // An earlier run, which this one comes after, may still be writing it.
      if (std::ranges::any_of(borrowed_, [&](const auto& b) { return b.span.overlaps(input); }))
        continue;
      // So may this run, through another name.
      if (std::ranges::any_of(io.lent, [&](const Lent& other) {
            return !other.outputs.empty() && other.span.overlaps(input);
          }))
        continue;
      note(text("the host reads ", name_of(input), " during the run"));
      compare(name_of(input), input.host(), input.expected(), input.bytes);
    }
  }
}

void World::end(Io& io) {
  read_inputs(io);
  const bool async = one_in(2);
  const std::vector<cl_event> after = some_events(io.queue);
  Outcome outcome;
  outcome.refuse_if(!io.in_run, ZCOPY_ERROR_NOT_IN_RUN);
  cl_event done = nullptr;
  if (!call(text(async ? "end without waiting " : "end ", name_of(io)), outcome,
            async ? Blocks::kUnlessImported : Blocks::kMaybe, [&] {
              return async ? zcopy_io_end_async(io.io, after.size(), after.data(), &done)
                           : zcopy_io_end_after(io.io, after.size(), after.data());
            })) {
    return;
  }
  ended(io, async ? std::make_shared<Event>(done) : nullptr);
}

void World::ended(Io& io, const std::shared_ptr<Event>& done) {
  io.in_run = false;
  if (!done) waited_for(io);
  for (Lent& lent : io.lent) {
    commit(lent);
    if (done) borrowed_.push_back({lent.span, &io, done, nullptr, lent.object});
  }
  // The outputs are current now.
  for (const Lent& lent : io.lent) {
    for (const Span& output : lent.outputs) {
      if (!done && output.memory->host != nullptr)
        compare("the output " + name_of(output), output.host(), output.expected(), output.bytes);
    }
  }
  io.lent.clear();
  io.lent_as.clear();
}

// One part of a run, so that other steps come in between.
void World::run() {
  Io& io = some_io();
  if (io.bindings.empty()) bind(io);
  if (!io.in_run) return one_in(20) ? end(io) : begin(io);
  if (one_in(2) || io.bindings.empty()) return end(io);
  use_name(io, std::next(io.bindings.begin(), static_cast<long>(below(io.bindings.size())))->first);
}

void World::whole_run() {
  Io& io = some_io();
  if (io.bindings.empty() || one_in(3)) bind(io);
  if (!io.in_run) begin(io);
  if (!io.in_run) return;
  if (one_in(3)) hold_back(io.queue);
  for (const auto& [name, binding] : io.bindings) use_name(io, name);
  end(io);
}

void World::wait_io() {
  Io& io = some_io();
  call("wait for " + name_of(io), {}, Blocks::kMaybe, [&] { return zcopy_io_wait(io.io); });
  waited_for(io);
}

void World::set_stream() {
  Io& io = some_io();
  const Stream* stream = one_in(4) ? nullptr : &streams_[below(2)];
  const cl::CommandQueue queue =
      stream != nullptr ? cl::CommandQueue(stream->queue(), true) : io.first_queue;
  Outcome outcome;
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(queue.getInfo<CL_QUEUE_CONTEXT>()() != context_of(io), ZCOPY_ERROR_WRONG_OWNER);
  if (call(text("put ", name_of(io), " on ", name_of(queue)), outcome, Blocks::kMaybe, [&] {
        return zcopy_io_set_stream(io.io, stream != nullptr ? stream->get() : nullptr);
      })) {
    io.queue = queue;
    waited_for(io);
  }
}

void World::release(Io& io) {
  if (io.io == nullptr) return;
  call("release " + name_of(io), {}, Blocks::kMaybe, [&] {
    zcopy_io_release(io.io);
    return ZCOPY_OK;
  });
  ended(io, nullptr);
  released(io);
}

void World::released(Io& io) {
  for (Io& any : ios_) any.unchanged = false;
  for (const auto& [name, binding] : std::exchange(io, {}).bindings) {
    if (binding.handle == nullptr) give_up(binding.pointer);
  }
}

void World::release_io() { release(ios_[below(kOwnIos)]); }

}  // namespace zcopy::model
