// What a run would give to the device, and whether it may begin.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

Spans staged_rows(const Binding& binding) {
  Planes planes = binding.planes();
  std::erase_if(planes, [](const Plane& plane) { return !plane.is_staged; });
  return rows_of(planes, binding.base());
}

}  // namespace

Outcome World::add_name(const Io& io, const std::string& name, Run& run) {
  const Binding& binding = io.bindings.at(name);
  cl_context context = context_of(io.queue)();
  Outcome outcome;
  Span array = binding.span();
  Root* root = nullptr;
  if (binding.handle != nullptr) {
    root = binding.handle->root;
  } else {
    // Pointers that start at one address are one array, as long as the longest.
    bool reading = false;
    bool writing = false;
    for (const auto& [other_name, other] : io.bindings) {
      if (other.pointer.memory != array.memory || other.pointer.offset != array.offset) continue;
      array.bytes = std::max(array.bytes, other.pointer.bytes);
      reading |= name_reads(other_name);
      writing |= name_writes(other_name);
    }
    root = root_at(array, context);
    outcome = pointer_outcome(array, reading, writing, context);
  }
  Object* object = root != nullptr ? root->object : nullptr;
  if (root != nullptr) {
    run.roots.push_back(root);
    array = object->span;
    outcome.refuse_if(object->context != context, ZCOPY_ERROR_WRONG_OWNER);
    outcome.refuse_if(!regions_of(*object).empty(), ZCOPY_ERROR_MAPPED);
  }
  auto memory = std::ranges::find_if(run.memories, [&](const RunMemory& other) {
    return other.object == object && other.span == array;
  });
  if (memory == run.memories.end()) {
    memory = run.memories.emplace(memory);
    memory->object = object;
    memory->span = array;
  }
  const Spans rows = binding.rows();
  for (const Span& row : rows) {
    if (name_reads(name)) memory->inputs.push_back(row);
    if (name_writes(name)) memory->outputs.push_back(row);
  }
  memory->has_gaps |= rows.size() > 1 || rows[0] != binding.span();
  memory->only_rows &= binding.is_rows;
  run.memory_of[name] = &*memory;
  return outcome;
}

// What the names of one io say to each other.
Outcome World::names_outcome(const Io& io) {
  Outcome outcome;
  for (const auto& [name, mine] : io.bindings) {
    for (const auto& [other_name, other] : io.bindings) {
      if (name == other_name || !mine.attached() || !other.attached() ||
          !mine.span().overlaps(other.span()) || !(name_writes(name) || name_writes(other_name))) {
        continue;
      }
      // Bytes of two outputs with different cl_mem objects would have two values.
      outcome.refuse_if(mine.handle == nullptr && other.handle == nullptr && name_writes(name) &&
                            name_writes(other_name) &&
                            mine.pointer.offset != other.pointer.offset &&
                            any_overlap(mine.rows(), other.rows()),
                        ZCOPY_ERROR_OVERLAP);
      // A staged image is a copy, which would not see the other name's writes, or would undo them.
      const Spans staged = staged_rows(mine);
      // Yet one run may have two imports, and the headers do not say which rule wins.
      const bool two_imports =
          mine.span().memory->fd >= 0 && mine.handle->root != other.handle->root;
      outcome.refuse_if(!two_imports && any_overlap(staged, other.rows()), ZCOPY_ERROR_OVERLAP);
      outcome.may_refuse_if(two_imports && any_overlap(staged, other.rows()), ZCOPY_ERROR_OVERLAP);
      // A frame's name may count as having the bytes between its rows too.
      outcome.may_refuse_if(other.handle != nullptr && other.handle->frame != nullptr &&
                                any_overlap(staged, {other.span()}),
                            ZCOPY_ERROR_OVERLAP);
    }
  }
  return outcome;
}

// What open runs say to a new one that would have this memory.
Outcome World::other_runs_outcome(const RunMemory& mine) {
  Outcome outcome;
  for (const RunMemory* other : runs_over(mine.span)) {
    // Two imports have a rule of their own.
    if (mine.span.memory == descriptor_ && mine.object != other->object) continue;
    outcome.refuse_if(any_overlap(mine.outputs, other->inputs) ||
                          any_overlap(mine.outputs, other->outputs) ||
                          any_overlap(mine.inputs, other->outputs),
                      ZCOPY_ERROR_IN_RUN);
    const bool both_pointers = mine.object == nullptr && other->object == nullptr;
    // Rows may lie side by side. For other memory with no byte in common the headers do not say.
    if (both_pointers && mine.only_rows && other->only_rows) continue;
    outcome.may_refuse_if(!mine.outputs.empty() || !other->outputs.empty(), ZCOPY_ERROR_IN_RUN);
    if (mine.object == nullptr) continue;
    outcome.may_refuse_if(other->has_rival_output, ZCOPY_ERROR_IN_RUN);
    // Runs that share a cl_mem can only read the same bytes of it.
    const auto reads_the_same = [&] {
      return mine.inputs == other->inputs ||
             (!mine.has_gaps &&
              std::ranges::all_of(mine.inputs, [&](Span s) { return covered(other->inputs, s); }));
    };
    outcome.may_refuse_if(
        runs_of(*mine.object).size() > 1 || (mine.object == other->object && !reads_the_same()),
        ZCOPY_ERROR_IN_RUN);
  }
  return outcome;
}

Outcome World::plan(const Io& io, Run& run) {
  Outcome outcome = names_outcome(io);
  for (const auto& [name, binding] : io.bindings) {
    if (binding.attached()) outcome.add(add_name(io, name, run));
  }
  for (RunMemory& memory : run.memories) {
    outcome.add(other_runs_outcome(memory));
    if (memory.object == nullptr) continue;
    outcome.add(import_outcome(*memory.object));
    for (const RunMemory& other : run.memories) {
      const bool are_imports =
          memory.span.memory == descriptor_ && other.span.memory == descriptor_;
      if (!are_imports || &other == &memory || other.outputs.empty()) continue;
      if (!exclude_each_other(*memory.object, *other.object)) continue;
      // One run may have two imports, unless both are outputs.
      memory.has_rival_output = true;
      outcome.refuse_if(!memory.outputs.empty(), ZCOPY_ERROR_OVERLAP);
    }
  }
  return outcome;
}

}  // namespace zcopy::model
