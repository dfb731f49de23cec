#include "cli/bounds.hpp"

#include <algorithm>
#include <iostream>

#include "cli/stand_in.hpp"
#include "common/text.hpp"
#include "os/os.hpp"

namespace zcopy::cli {
namespace {

using tools::refuse;

// Up to this size a copy costs little beside compiling the kernel.
constexpr uint64_t kSmallBytes = uint64_t{64} << 20;

// Atomics can make results differ by chance. To be blamed, a kernel must give one result in each
// further trial with NaNs (n), and another in each with the mixed filling (m). With the first two
// trials that is twelve of each, which chance does less than once in 4^11 times. The order is
// irregular, so that no rhythm of the device's can follow it.
constexpr std::string_view kConfirmations = "nnmmnmmmnnnmnmmnnmnnmm";

uint64_t product(uint64_t a, uint64_t b) {
  return b != 0 && a > UINT64_MAX / b ? UINT64_MAX : a * b;
}

// The bytes that would give each work-item an element, or a vector if the parameter takes those.
uint64_t reach_of(const Operand& operand, uint64_t items) {
  const npy::Type& type = *operand.header->type;
  return product(items, type.bytes / type.parts * operand.parameter->width);
}

bool is_short(const Operand& operand, uint64_t items) {
  return !operand.parameter->is_image && operand.header->data_bytes() < reach_of(operand, items);
}

bool is_worth_trying(const std::vector<Operand>& operands, uint64_t items) {
  if (items == 0) return false;
  if (std::ranges::all_of(operands, [](const Operand& each) { return each.parameter->is_image; }))
    return false;
  uint64_t bytes = 0;
  for (const Operand& operand : operands) {
    if (is_short(operand, items)) return true;
    bytes += operand.header->data_bytes();
  }
  return bytes <= kSmallBytes;
}

// They last from one launch to the next, so trials would change the real results. The language has
// them from version 2.0, and PoCL gives their total size as 0 whatever a program has.
bool may_have_global_variables(const std::string& build_options) {
  const auto has = [&](const char* text) { return build_options.find(text) != std::string::npos; };
  return has("-cl-std=CL2") || has("-cl-std=CL3") || has("-cl-std=CLC++");
}

bool means_no_room(cl_int code) {
  return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE ||
         code == CL_OUT_OF_HOST_MEMORY;
}

void note(const char* what) { std::cerr << "zcopy: note: " << what << '\n'; }

class Trials {
 public:
  Trials(const Workspace& workspace, const std::vector<Operand>& operands, uint64_t items,
         const Enqueue& enqueue)
      : queue_(tools::queue_of(workspace)), operands_(operands), items_(items), enqueue_(enqueue) {
    for (const Operand& operand : operands) stand_ins_.push_back(stand_in_for(operand));
  }

  void judge() {
    const size_t all = operands_.size();
    const Results with_nans = run(0);
    if (run(all) == with_nans) return;
    for (const char filling : kConfirmations) {
      const bool is_same = run(filling == 'n' ? 0 : all) == with_nans;
      if (is_same != (filling == 'n'))
        return note("the kernel's results vary from run to run, so its reads were not checked");
    }
    // The array whose margins first make a difference.
    size_t mixed = 1;
    while (mixed < all && run(mixed) == with_nans) ++mixed;
    blame(operands_[mixed - 1], "reads outside");
  }

 private:
  using Results = std::vector<size_t>;

  std::unique_ptr<StandIn> stand_in_for(const Operand& operand) const {
    const Parameter& parameter = *operand.parameter;
    const size_t bytes = operand.header->data_bytes();
    const bool needs_margins =
        !parameter.is_image && (bytes <= kSmallBytes || is_short(operand, items_));
    if (parameter.is_const && !needs_margins) return std::make_unique<StandIn>(operand.mem);
    if (parameter.is_image) return copy_of_image(queue_, operand.mem);
    return copy_of_buffer(queue_, operand.mem, bytes, reach_of(operand, items_),
                          parameter.is_in_constant_memory, stand_ins_.size());
  }

  // The first `mixed` operands get the mixed filling, and the others NaNs.
  Results run(size_t mixed) {
    std::vector<cl_mem> arguments;
    for (size_t i = 0; i < stand_ins_.size(); ++i) {
      stand_ins_[i]->reset(i < mixed ? Filling::kMixed : Filling::kNans);
      arguments.push_back(stand_ins_[i]->argument());
    }
    const Event launched = enqueue_(arguments);
    cl_event event = launched.get();
    if (const cl_int code = clWaitForEvents(1, &event)) {
      refuse("the kernel failed (", zcopy_opencl_error_name(code),
             "), and no output was written; check that it stays inside its arrays");
    }
    Results results;
    for (size_t i = 0; i < stand_ins_.size(); ++i) {
      const Damage damage = stand_ins_[i]->damage();
      if (damage == Damage::kAfter) blame(operands_[i], "writes past the end of");
      if (damage == Damage::kBefore) blame(operands_[i], "writes before the start of");
      if (!operands_[i].parameter->is_const) results.push_back(stand_ins_[i]->digest());
    }
    return results;
  }

  [[noreturn]] void blame(const Operand& operand, const char* deed) const {
    refuse("the kernel left its array: it ", deed, ' ', operand.path, ", which is ",
           operand.header->description(), " in ", operand.parameter->description(), ", with ",
           items_,
           " work-items. No output was written; check its indices and the arrays' sizes, or set "
           "--global or --output-shape");
  }

  cl::CommandQueue queue_;
  const std::vector<Operand>& operands_;
  uint64_t items_;
  const Enqueue& enqueue_;
  std::vector<std::unique_ptr<StandIn>> stand_ins_;
};

}  // namespace

void check_bounds(const Workspace& workspace, const std::string& build_options,
                  const std::vector<Operand>& operands, const std::vector<size_t>& global,
                  const Enqueue& enqueue) {
  uint64_t items = 1;
  for (const size_t size : global) items = product(items, size);
  if (!is_worth_trying(operands, items)) return;
  if (may_have_global_variables(build_options))
    return note(
        "with this -cl-std a kernel may keep state between launches, so its bounds were not "
        "checked");
  // The kernel may call printf.
  const auto muted = os::mute_standard_output();
  try {
    Trials(workspace, operands, items, enqueue).judge();
  } catch (const cl::Error& error) {
    if (!means_no_room(error.err())) throw;
    note(
        "the device has no room for copies of the arrays, so the kernel's bounds were not checked");
  }
}

}  // namespace zcopy::cli
