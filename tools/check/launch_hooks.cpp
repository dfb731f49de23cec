// Launches of kernels.
#include <algorithm>
#include <span>

#include "check/layer.hpp"
#include "check/loans.hpp"
#include "check/rehearsal.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

constexpr size_t kWidestType = 128;

bool only_writes(const Object& object, const Parameter& parameter) {
  return !parameter.may_read || (object.flags() & CL_MEM_WRITE_ONLY) != 0;
}

bool is_opaque(const Kernel* kernel) {
  return kernel == nullptr || kernel->is_opaque ||
         std::ranges::any_of(kernel->arguments, &Argument::is_opaque);
}

// Returns the skew that only a rehearsal can judge, as the kernel may cast the pointer.
size_t check_alignment(const Command& command, const Object& object, const Parameter& parameter) {
  if (!object.family->is_wrapped || object.image ||
      object.subject->ignores(Kind::kMisalignedPointer))
    return 0;
  const size_t address = address_of(object.family->mirror->host()) + object.origin;
  if (!parameter.number || address % parameter.number->alignment == 0) return address % kWidestType;
  report(Kind::kMisalignedPointer, *object.subject, command.use(),
         tools::text("the host pointer is aligned to ", address & (~address + 1),
                     " bytes, and the argument's type needs ", parameter.number->alignment));
  return 0;
}

void check_image_access(const Command& command, const Object& object, const Parameter& parameter) {
  if (parameter.sort != Parameter::Sort::kImage) return;
  if ((parameter.may_write && (object.flags() & CL_MEM_READ_ONLY) != 0) ||
      (parameter.may_read && (object.flags() & CL_MEM_WRITE_ONLY) != 0)) {
    report(Kind::kForbiddenAccess, *object.subject, command.use(),
           "the image's flags forbid what the parameter's access qualifier allows");
  }
}

// Applies the rules that need only the kernel's signature.
std::vector<Operand> check_arguments(Command& command, const Kernel& kernel) {
  std::vector<Operand> operands;
  for (size_t i = 0; i < kernel.arguments.size(); ++i) {
    const std::shared_ptr<Object> object = kernel.arguments[i].object.lock();
    if (!object) continue;
    const Parameter& parameter = kernel.signature->parameters[i];
    const Spans whole = object->whole();
    command.name_kernel(kernel.signature->name, parameter.description);
    const size_t skew = check_alignment(command, *object, parameter);
    check_image_access(command, *object, parameter);
    if (parameter.may_read) command.check_host_writes(*object, whole);
    if (parameter.may_write && (object->flags() & CL_MEM_READ_ONLY) == 0) {
      command.may_write(object, whole, only_writes(*object, parameter));
    } else {
      command.check_maps(object, whole, false);
    }
    command.borrows_wrapped(*object);
    if (std::ranges::count(operands, object, &Operand::object) == 0)
      operands.push_back({.object = object, .parameter = &parameter, .skew = skew});
  }
  return operands;
}

void name_suspects(const Command& command, Operand& operand) {
  const Object& object = *operand.object;
  Spans rest = object.whole();
  const auto suspect = [&](Kind kind, const Spans& spans) {
    if (spans.empty() || object.subject->ignores(kind)) return;
    operand.suspects.push_back({kind, spans});
    rest = rest - spans;
  };
  if ((object.flags() & CL_MEM_WRITE_ONLY) != 0 && !object.image)
    suspect(Kind::kForbiddenAccess, Spans(rest));
  suspect(Kind::kUninitializedRead, command.unwritten(object, rest));
  if (const Access* rival = command.rival_writer(*object.family, rest))
    suspect(Kind::kRace, rival->touch.spans & rest);
}

// Why copies cannot stand in for the arguments, or null.
const char* obstacle_to(const Command& command, const Launch& launch) {
  if (is_opaque(&launch.kernel))
    return "a launch was not rehearsed, as it may reach memory that the checker does not know";
  if (!command.may_wait())
    return "a launch was not rehearsed, as the program had a user event, a semaphore or a callback "
           "open";
  for (const Argument& argument : launch.kernel.arguments) {
    const auto object = argument.object.lock();
    if (argument.is_object && (!object || object->references == 0))
      return "a launch was not rehearsed, as one of its arguments had been released";
  }
  for (const Operand& operand : launch.operands) {
    const Family& family = *operand.object->family;
    const bool overlaps = std::ranges::any_of(launch.operands, [&](const Operand& other) {
      return &other != &operand && other.object->family.get() == &family &&
             other.object->whole().overlaps(operand.object->whole());
    });
    if (overlaps || family.is_foreign || std::ranges::any_of(family.maps, &Map::writes))
      return "a launch was not rehearsed, as an argument was mapped, imported or overlapping";
  }
  return nullptr;
}

bool wants_rehearsal(const Command& command, Launch& launch, size_t shape) {
  size_t key = mixed(shape, std::hash<std::string>()(launch.kernel.signature->name));
  bool is_exempt = true;
  for (Operand& operand : launch.operands) {
    name_suspects(command, operand);
    key = mixed(mixed(key, operand.object->subject->bytes), operand.suspects.size());
    is_exempt &= operand.object->subject->ignores(Kind::kOutOfBoundsWrite) &&
                 operand.object->subject->ignores(Kind::kCheckSkipped);
  }
  if (is_exempt || !command.is_sampled(key)) return false;
  const char* obstacle = obstacle_to(command, launch);
  if (obstacle != nullptr) note_skip(*launch.operands[0].object->subject, command.use(), obstacle);
  return obstacle == nullptr;
}

void record_effects(Command& command, const Launch& launch) {
  for (const Operand& operand : launch.operands) {
    const Object& object = *operand.object;
    const Spans whole = object.whole();
    command.name_kernel(launch.kernel.signature->name, operand.parameter->description);
    command.touches(object, {whole, only_writes(object, *operand.parameter), /*is_exact=*/false});
    command.touches(object, {operand.written, true});
    for (const Suspect& suspect : operand.suspects) {
      if (suspect.is_read && suspect.kind == Kind::kRace)
        command.touches(object, {suspect.spans, false, /*is_exact=*/false});
    }
    if (const auto& mirror = object.family->mirror;
        mirror && !mirror->shows_device && !operand.written.empty()) {
      mirror->device_will_change(operand.written);
      command.check_maps(operand.object, operand.written, true);
    }
    const std::optional<Span>& reach = operand.reach;
    object.family->mark_written(reach ? Spans(reach->begin, reach->bytes()) & whole : whole);
    object.family->overran |= operand.overran;
  }
}

cl_int launch_kernel(const char* name, cl_kernel handle, size_t shape, const Call& call,
                     decltype(Launch::repeat) repeat) {
  Command command(name, call.first);
  count(Seen::kLaunch);
  std::unique_lock lock(state().mutex);
  if (const Kernel* found = find_kernel(handle)) {
    const Kernel kernel = *found;
    Launch launch{handle, kernel, check_arguments(command, kernel), std::move(repeat)};
    if (wants_rehearsal(command, launch, shape)) {
      lock.unlock();
      rehearse(command, launch);
      lock.lock();
    }
    record_effects(command, launch);
  }
  if (is_opaque(find_kernel(handle))) {
    ++state().epoch;
    show_targets(all_addresses());
    stop_watching_sources(all_addresses());
  }
  lock.unlock();
  return command.submit(CL_FALSE, call.second);
}

}  // namespace

void install_launch_hooks(cl_icd_dispatch& table) {
  table.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                    const size_t* offset, const size_t* global, const size_t* local,
                                    auto... events) {
    size_t shape = 0;
    for (const size_t items :
         std::span(global, global != nullptr && dimensions <= 3 ? dimensions : 0))
      shape = mixed(shape, items);
    return launch_kernel("clEnqueueNDRangeKernel", kernel, shape,
                         split_call(next.clEnqueueNDRangeKernel, queue, kernel, dimensions, offset,
                                    global, local, events...),
                         [&](cl_command_queue own, cl_kernel twin, cl_event* event) {
                           return next.clEnqueueNDRangeKernel(own, twin, dimensions, offset, global,
                                                              local, 0, nullptr, event);
                         });
  };
  table.clEnqueueTask = [](cl_command_queue queue, cl_kernel kernel, auto... events) {
    return launch_kernel("clEnqueueTask", kernel, 0,
                         split_call(next.clEnqueueTask, queue, kernel, events...),
                         [](cl_command_queue own, cl_kernel twin, cl_event* event) {
                           return next.clEnqueueTask(own, twin, 0, nullptr, event);
                         });
  };
}

}  // namespace zcopy::checker
