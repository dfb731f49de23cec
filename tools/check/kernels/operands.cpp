#include "check/kernels/operands.hpp"

#include <algorithm>

#include "check/handles/errors.hpp"
#include "check/host/loans.hpp"
#include "check/host/maps.hpp"
#include "check/host/wraps.hpp"
#include "check/order/accesses.hpp"
#include "common/opencl_types.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

using instrument::Space;

bool only_writes(const Operand& operand) {
  return operand.parameter.may_write &&
         (!operand.parameter.may_read || (operand.object->flags() & CL_MEM_WRITE_ONLY) != 0);
}

Span range_of(const Operand& operand) {
  const Span whole = operand.object->whole.hull();
  if (!operand.tensor || operand.object->is_image) return whole;
  const size_t begin = operand.start + std::min(operand.tensor->offset, whole.end - operand.start);
  return {begin, begin + std::min(operand.tensor->bytes, whole.end - begin)};
}

void check_alignment(const Operand& operand, const Use& use) {
  const auto address = operand.wrapped_address();
  if (!address || *address % operand.parameter.alignment == 0) return;
  report(Kind::kMisalignedPointer, *operand.object->subject, use,
         tools::text("the host pointer is aligned to ", alignment_of(*address),
                     " bytes, and the argument's type needs ", operand.parameter.alignment));
}

void check_operand(Step& step, Operand& operand) {
  operand.object = object_of(*operand.memory);
  const Object& object = *operand.object;
  const Use use = operand.use_in(step.use());
  if (operand.is_released) {
    return report(Kind::kReleasedArgument, *object.subject, use,
                  "an argument was released after it was set, and before the launch");
  }
  operand.range = range_of(operand);
  const Spans spans = object.whole & Spans(operand.range.begin, operand.range.bytes());
  step.uses(object);
  check_alignment(operand, use);
  operand.is_mapped_for_reading = check_maps(object, spans, use, /*writes=*/false);
  device_reads(step, object, operand.parameter.may_read ? spans : Spans(), use);
  if (!operand.parameter.may_write) return;
  device_may_write(step, object, spans);
  // If it does write them, that is the finding.
  for (const auto& map : object.family->maps) map->is_shared |= map->spans.overlaps(spans);
}

}  // namespace

Use Operand::use_in(const Use& launch) const {
  const std::string& declaration = parameter.declaration;
  return {launch.command, launch.where, launch.kernel,
          declaration.empty() ? tools::text(index) : tools::text(index, " (", declaration, ')'),
          tensor ? tensor->name : ""};
}

std::optional<size_t> Operand::wrapped_address() const {
  if (!object || !object->family->wrap || object->is_image ||
      object->subject->ignores(Kind::kMisalignedPointer))
    return std::nullopt;
  return address_of(object->family->wrap->host) + start;
}

std::vector<instrument::Parameter> parameters_from_driver(cl_kernel handle, const Kernel& kernel) {
  std::vector<instrument::Parameter> parameters;
  for (cl_uint index = 0; index < kernel.arguments.size(); ++index) {
    const Argument& argument = kernel.arguments[index];
    const auto query = [&](auto... rest) {
      return next.clGetKernelArgInfo(handle, index, rest...);
    };
    instrument::Parameter& parameter = parameters.emplace_back();
    const std::string type = text_info(query, CL_KERNEL_ARG_TYPE_NAME);
    const auto space = info<cl_uint>(query, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
    const bool is_pointer =
        space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    if (!argument.memory && argument.set_pointer == nullptr && !is_pointer) continue;

    const auto number = tools::number_type(type);
    const auto access = info<cl_uint>(query, CL_KERNEL_ARG_ACCESS_QUALIFIER);
    parameter = {
        type.empty() ? "" : type + " " + text_info(query, CL_KERNEL_ARG_NAME), Space::kGlobal,
        number ? number->alignment : 1, access != CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
        access != CL_KERNEL_ARG_ACCESS_READ_ONLY && space != CL_KERNEL_ARG_ADDRESS_CONSTANT &&
            (!argument.memory || (argument.memory->flags & CL_MEM_READ_ONLY) == 0)};
  }
  return parameters;
}

std::vector<Operand> operands_of(const Kernel& kernel,
                                 const std::vector<instrument::Parameter>& parameters) {
  std::vector<Operand> operands;
  for (cl_uint index = 0; index < parameters.size(); ++index) {
    if (parameters[index].space == Space::kPrivate) continue;
    const Argument& argument = kernel.arguments[index];
    Operand& operand =
        operands.emplace_back(Operand{index, parameters[index], argument.memory, argument.tensor});
    if (parameters[index].space == Space::kLocal) {
      operand.local_bytes = argument.bytes;
    } else if (argument.set_pointer != nullptr) {
      // What matters is what is at the address now.
      const auto now = memory_at(argument.pointer);
      operand.is_released = argument.memory && !now;
      if (now) operand.memory = now;
      if (operand.memory)
        operand.start = address_of(argument.pointer) - address_of(operand.memory->pointer);
      if (!operand.memory) operand.host = argument.pointer;
    } else {
      operand.is_released = argument.memory && find_memory(argument.handle()) != argument.memory;
      if (!argument.memory) operand.memory = memory_of(argument.handle());
      if (operand.memory) operand.start = operand.memory->origin;
    }
  }
  return operands;
}

void check_operands(Step& step, const Kernel& kernel, std::vector<Operand>& operands) {
  for (cl_uint index = 0; index < kernel.arguments.size(); ++index) {
    const auto& failure = kernel.arguments[index].failure;
    if (!failure || !kernel.arguments[index].is_set) continue;
    Use use = step.use().at(failure->where);
    use.argument = tools::text(index);
    report(Kind::kIgnoredError, Subject{.type = "call", .created = failure->where}, use,
           tools::text("setting an argument failed with ", error_name(failure->code),
                       ", and the launch used its earlier value"),
           step.use());
  }
  for (Operand& operand : operands) {
    if (operand.memory) check_operand(step, operand);
  }
  for (const Operand& operand : operands) {
    if (operand.host != nullptr && operand.tensor) {
      device_may_write(step,
                       {address_of(operand.host) + operand.tensor->offset, operand.tensor->bytes});
    } else if (operand.host != nullptr || (operand.object && operand.object->pointer != nullptr &&
                                           operand.object->family->is_imported)) {
      // It may be anywhere in the host's memory, or talk to the host through atomics.
      step.may_touch_anything();
    }
  }
}

void assume_accesses(const std::vector<Operand>& operands,
                     const std::shared_ptr<const Moment>& moment, const Use& launch) {
  for (const Operand& operand : operands) {
    if (!operand.object || operand.is_released) continue;
    const Object& object = *operand.object;
    const auto use = std::make_shared<const Use>(operand.use_in(launch));
    const Spans spans = object.whole & Spans(operand.range.begin, operand.range.bytes());
    record_access(object, {{spans, only_writes(operand), /*is_exact=*/false}, moment, use});
    if (operand.parameter.may_write) object.family->mark_written(spans);
    if (only_writes(operand) && operand.is_mapped_for_reading)
      report_write_to_read_map(object, *use);
  }
}

}  // namespace zcopy::checker
