#include "instrument/builtins.hpp"

#include <regex>

namespace zcopy::instrument {

std::optional<Builtin> builtin_named(const std::string& name) {
  using enum Builtin::Shape;
  static const std::regex kVectors(R"(v(load|store)(a?)(_half)?(\d*)(_rt[enpz])?)");
  static const std::regex kBlocks(R"(intel_sub_group_block_(read|write)\w*)");
  static const std::regex kStores(
      "fract|modf|sincos|frexp|remquo|lgamma_r|atom(ic)?_(xchg|init|store|exchange|flag_clear)"
      "\\w*");
  static const std::regex kHarmlessOnes(
      "printf|prefetch|wait_group_events|to_(global|local|private)|get_fence|__builtin_prefetch");

  if (std::smatch parts; std::regex_match(name, parts, kVectors)) {
    const size_t width = parts.length(4) > 0 ? std::stoul(parts[4]) : 1;
    const bool is_padded = width == 3 && parts[2] == "a";
    return Builtin{kVector, parts[1] == "load" ? kReads : kWrites, width, is_padded ? 4 : width};
  }
  if (std::smatch parts; std::regex_match(name, parts, kBlocks))
    return Builtin{kBlock, parts[1] == "read" ? kReads : kWrites};
  if (std::regex_match(name, kStores)) return Builtin{kElement, kWrites};
  if (name.starts_with("atomic_load")) return Builtin{kElement, kReads};
  if (name.starts_with("atom_") || name.starts_with("atomic_")) return Builtin{kElement, kUpdates};
  if (name == "async_work_group_copy" || name == "async_work_group_strided_copy")
    return Builtin{kCopy};
  if (std::regex_match(name, kHarmlessOnes)) return Builtin{kHarmless};
  return std::nullopt;
}

bool synchronises(const std::string& name) {
  return name.ends_with("barrier") || name.ends_with("_fence") || name.starts_with("atom") ||
         name == "wait_group_events";
}

}  // namespace zcopy::instrument
