// Steps that change placements. They must change no byte.
#include "model/world.hpp"

namespace zcopy::model {

using tools::text;

void World::place() {
  Io& io = some_io();
  const std::string name = std::array{"in", "in2", "out", "update"}[below(4)];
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
    for (Io& any : ios_) any.unchanged = false;
  }
}

// Its kernels must see the bytes from before the tuning, and their results are not kept.
void World::tuning_step(Io& io) {
  std::list<Lent> lent;
  std::map<std::string, Lent*> lent_as;
  std::vector<Root*> roots;
  plan(io, lent, lent_as, roots);
  lend(io, std::move(lent), std::move(lent_as), roots);
  for (const auto& [name, binding] : io.bindings) use_name(io, name);
  io.in_run = false;
  io.lent.clear();
  io.lent_as.clear();
}

void World::tune() {
  Io& io = some_io();
  std::list<Lent> lent;
  std::map<std::string, Lent*> lent_as;
  std::vector<Root*> roots;
  if (io.in_run || io.bindings.empty() || !plan(io, lent, lent_as, roots).refusals.empty()) return;
  for (const auto& [name, binding] : io.bindings) {
    if (binding.handle != nullptr && !binding.handle->attached()) return;
  }
  for (const Lent& one : lent) {
    for (const Object* object : objects_over(one.span)) {
      if (!regions_of(*object).empty()) return;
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
    return self.now += static_cast<double>(10000 << self.world.below(8));
  };
  const auto step = [](zcopy_io* /*io*/, void* data) {
    Call& self = *static_cast<Call*>(data);
    self.world.tuning_step(self.io);
    return ZCOPY_OK;
  };
  check(zcopy_io_tune(io.io, step, &tuning, &options, nullptr));
  for (Io& any : ios_) any.unchanged = false;
  for (const Lent& one : lent) {
    for (const Span& output : one.outputs) {
      if (output.memory->host != nullptr)
        compare("the output " + name_of(output), output.host(), output.expected(), output.bytes);
    }
  }
}

}  // namespace zcopy::model
