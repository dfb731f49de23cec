// Steps that ask for placements and change them. They must change no byte.
#include "model/world.hpp"

namespace zcopy::model {

// The answer is about memory that does not exist yet, so no sequence may change it.
void World::query_placement() {
  zcopy_workspace* workspace = some_workspace();
  const auto kind = static_cast<zcopy_memory_kind>(below(4));
  const zcopy_access access = one_in(2) ? ZCOPY_READ : ZCOPY_READ_WRITE;
  const auto ask = [&](zcopy_workspace* asked, zcopy_placement* placement) {
    return zcopy_query_placement_of_kind(asked, kind, access, nullptr, placement, nullptr);
  };
  zcopy_placement placement{};
  call(text("ask for the placement of kind ", kind, " to ", zcopy_access_name(access)), {},
       Blocks::kMaybe, [&] { return ask(workspace, &placement); });
  zcopy_placement when_idle{};
  check(ask(test::shared_workspace().get(), &when_idle));
  if (placement != when_idle) refuse("an idle workspace of the device gives another placement");
}

void World::place() {
  Io& io = some_idle_io();
  const std::string name = some_name_of(io);
  const auto placement = static_cast<zcopy_placement>(below(5));
  const auto binding = io.bindings.find(name);
  Outcome outcome;
  outcome.refuse_if(io.in_run, ZCOPY_ERROR_IN_RUN);
  outcome.refuse_if(binding == io.bindings.end(), ZCOPY_ERROR_UNKNOWN_NAME);
  if (binding != io.bindings.end() && binding->second.handle != nullptr)
    outcome.refuse_if(!binding->second.handle->attached(), ZCOPY_ERROR_RELEASED);
  if (call(text("make '", name, "' of ", name_of(io), " ", zcopy_placement_name(placement)),
           outcome, Blocks::kMaybe,
           [&] { return zcopy_io_set_placement(io.io, name.c_str(), placement); })) {
    forget_steady_runs();
  }
}

// Its kernels must see the bytes from before the tuning, and their results are not kept.
void World::tuning_step(Io& io) {
  Run run;
  plan(io, run);
  begun(io, std::move(run));
  for (const auto& [name, binding] : io.bindings) use_name(io, name);
  io.in_run = false;
  io.run = {};
}

void World::tune() {
  Io& io = some_io();
  Run run;
  if (io.in_run || io.bindings.empty()) return;
  const Outcome outcome = plan(io, run);
  if (!outcome.refusals.empty() || run.memory_of.size() < io.bindings.size()) return;
  for (const RunMemory& memory : run.memories) {
    // Saving and restoring the arrays would race with these.
    if (!runs_over(memory.span).empty() && memory.has_gaps) return;
    for (const Object* object : objects_over(memory.span)) {
      if (!regions_of(*object).empty() || !other_imports(*object).empty()) return;
    }
  }
  // No gate may be shut, as the steps are calls inside this one.
  settle();
  note("tune " + name_of(io));

  struct Call {
    World& world;
    Io& io;
    double now = 0;
  } tuning{*this, io};
  zcopy_tune_options options = ZCOPY_TUNE_OPTIONS_INIT;
  // Long and random runs keep the trials short, and let any mix win.
  options.clock = [](void* data) {
    Call& self = *static_cast<Call*>(data);
    self.now += static_cast<double>(10000 << self.world.below(8));
    return self.now;
  };
  const auto step = [](zcopy_io* /*io*/, void* data) {
    Call& self = *static_cast<Call*>(data);
    self.world.tuning_step(self.io);
    return ZCOPY_OK;
  };
  check(zcopy_io_tune(io.io, step, &tuning, &options, nullptr));
  forget_steady_runs();
  for (const RunMemory& memory : run.memories) {
    for (const Span& output : memory.outputs) compare_host("the output", output);
  }
}

}  // namespace zcopy::model
