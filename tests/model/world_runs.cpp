// Steps that begin and end runs, and release ios.
#include "model/world.hpp"

namespace zcopy::model {

void World::waited_for(const Io& io) {
  std::erase_if(borrowed_, [&](const Borrowed& borrowed) { return borrowed.io == &io; });
}

void World::commit(RunMemory& memory) {
  for (const Span& output : memory.outputs)
    std::copy_n(&memory.on_device.expected[output.offset], output.bytes, output.expected());
}

// Once a run has written bytes through one import, another may have the old ones or the new.
void World::forget_rival_inputs(Span written) {
  for (RunMemory* input : runs_over(written)) {
    if (input->has_rival_output) std::ranges::fill(input->on_device.expected, kUndefined);
  }
}

// Waits for what the user must before the run. False if the headers leave the case open.
bool World::prepare(const Run& run, const Outcome& outcome) {
  if (!is_clear_what_imports_do(run)) return false;
  for (const RunMemory& memory : run.memories) {
    if (memory.object != nullptr && outcome.may_succeed && !follow_other_imports(*memory.object)) {
      return false;
    }

    for (const Object* object : objects_over(memory.span)) {
      // Another handle's map or upload is not this io's to wait for.
      if ((object != memory.object || object->was_shared) &&
          (object->has_writers || !regions_of(*object).empty()) && outcome.may_succeed) {
        return false;
      }
    }
    await_if([&](const Borrowed& borrowed) {
      return borrowed.span.overlaps(memory.span) && borrowed.io == nullptr &&
             (memory.object == nullptr || borrowed.through != memory.object);
    });
  }
  return true;
}

// Whether the run's start must not block: nothing has changed, and no other context is involved.
bool World::is_steady(const Io& io, const Run& run) {
  cl_context context = context_of(io.queue)();
  bool steady = io.unchanged;
  for (const RunMemory& memory : run.memories) {
    for (const Object* object : objects_over(memory.span)) steady &= object->context == context;
    for (const Io& other : ios_) {
      for (const RunMemory& theirs : other.run.memories)
        steady &= !theirs.span.overlaps(memory.span) || context_of(other.queue)() == context;
    }
    for (const Borrowed& borrowed : borrowed_)
      steady &= !borrowed.span.overlaps(memory.span) || borrowed.io == &io;
  }
  return steady;
}

void World::begin(Io& io) {
  Run run;
  const Outcome outcome = plan(io, run);
  const bool steady = is_steady(io, run);
  if (!prepare(run, outcome)) return;
  if (one_in(6) && !io.bindings.empty() && outcome.refusals.empty()) {
    const auto& [name, binding] = *io.bindings.begin();
    if (binding.handle == nullptr) {
      call(text("ask for the placement of '", name, "'"), {}, Blocks::kMaybe,
           [&, &name = name] { return zcopy_io_placement(io.io, name.c_str(), nullptr, nullptr); });
    }
  }
  const std::vector<cl_event> after = some_events(io.queue);
  const Blocks blocks = steady && after.empty() ? Blocks::kUnlessImported : Blocks::kMaybe;
  if (call(text("begin ", name_of(io)), outcome, blocks, [&] {
        return after.empty() ? zcopy_io_begin(io.io)
                             : zcopy_io_begin_after(io.io, after.size(), after.data());
      })) {
    begun(io, std::move(run));
  }
}

void World::begun(Io& io, Run run) {
  for (Root* root : run.roots) bound(*root);
  for (RunMemory& memory : run.memories) {
    memory.on_device.expected.assign(memory.span.end(), kUndefined);
    for (const Span& input : memory.inputs) {
      std::copy_n(input.expected(), input.bytes, &memory.on_device.expected[input.offset]);
    }
    if (memory.object != nullptr && memory.object->was_shared) changed(*memory.object, io.queue);
  }
  io.run = std::move(run);
  io.in_run = io.unchanged = true;
}

// The host goes on reading what it has published, as a decoder reads a frame.
void World::read_inputs(const Io& io) {
  for (const RunMemory& memory : io.run.memories) {
    const bool only_read = memory.object == nullptr || !writes(memory.object->device_access);
    // An earlier run, which this one comes after, may still be writing it. So may an open run,
    // through another name.
    if (!only_read || is_borrowed(memory.span) ||
        std::ranges::any_of(runs_over(memory.span),
                            [](const RunMemory* other) { return !other->outputs.empty(); })) {
      continue;
    }
    note(text("the host reads ", name_of(memory.span), " during the run"));
    for (const Span& input : memory.inputs) compare_host("the input", input);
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
              if (async) return zcopy_io_end_async(io.io, after.size(), after.data(), &done);
              return after.empty() ? zcopy_io_end(io.io)
                                   : zcopy_io_end_after(io.io, after.size(), after.data());
            })) {
    return;
  }
  ended(io, async ? std::make_shared<Event>(done) : nullptr);
}

void World::ended(Io& io, const std::shared_ptr<Event>& done) {
  io.in_run = false;
  if (!done) waited_for(io);
  for (RunMemory& memory : io.run.memories) {
    commit(memory);
    if (done) borrowed_.push_back({memory.span, &io, done, nullptr, memory.object});
  }
  // The outputs are current now.
  for (const RunMemory& memory : io.run.memories) {
    for (const Span& output : done ? Spans() : memory.outputs) compare_host("the output", output);
  }
  io.run = {};
}

// One part of a run, so that other steps come in between.
void World::run() {
  Io& io = some_io();
  if (io.bindings.empty()) bind(io);
  if (!io.in_run) return one_in(20) ? end(io) : begin(io);
  if (one_in(2) || io.bindings.empty()) return end(io);
  use_name(io, std::next(io.bindings.begin(), static_cast<long>(below(io.bindings.size())))->first);
}

void World::whole_run(Io& io) {
  if (!io.in_run) begin(io);
  if (!io.in_run) return;
  if (one_in(3)) hold_back(io.queue);
  for (const auto& [name, binding] : io.bindings) use_name(io, name);
  end(io);
}

void World::whole_run() {
  Io& io = some_io();
  if (io.bindings.empty() || one_in(3)) bind(io);
  whole_run(io);
}

void World::wait_io() {
  Io& io = some_io();
  call("wait for " + name_of(io), {}, Blocks::kMaybe, [&] { return zcopy_io_wait(io.io); });
  waited_for(io);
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
  forget_steady_runs();
  const std::map<std::string, Binding> bindings = std::move(io.bindings);
  io = {};
  for (const auto& [name, binding] : bindings) {
    if (binding.handle == nullptr) give_up(binding.pointer);
  }
}

void World::release_io() { release(ios_[below(kOwnIos)]); }

}  // namespace zcopy::model
