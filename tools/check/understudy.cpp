#include "check/understudy.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace zcopy::checker {
namespace {

constexpr size_t kMostWrittenSpans = 4096;

// Floats get NaN, which survives arithmetic. Integers stay small, as they may be indices.
std::string pattern_for(const Operand& operand, size_t index) {
  const Parameter& parameter = *operand.parameter;
  if (operand.object->image || parameter.sort == Parameter::Sort::kUnknown) return "\x3c";
  const std::string scalar = parameter.number ? parameter.number->scalar : "";
  if (scalar == "half" || scalar == "float" || scalar == "double") return "\xff";
  std::string pattern(parameter.number ? parameter.scalar_bytes() : sizeof(cl_int), '\0');
  pattern[0] = static_cast<char>(1 + index % 16);
  return pattern;
}

// Or the span's end.
size_t first_difference(const char* a, const char* b, Span span) {
  constexpr size_t kStep = 256;
  size_t at = span.begin;
  while (at + kStep <= span.end && std::memcmp(a + at, b + at, kStep) == 0) at += kStep;
  return std::mismatch(a + at, a + span.end, b + at).first - a;
}

// In whole scalars.
Spans differences(const char* a, const char* b, Span span, size_t scalar) {
  Spans found;
  while (found.count() < kMostWrittenSpans) {
    const size_t first = first_difference(a, b, span);
    if (first == span.end) break;
    const size_t begin = first - (first - span.begin) % scalar;
    size_t end = begin + scalar;
    while (end + scalar <= span.end && std::memcmp(a + end, b + end, scalar) != 0) end += scalar;
    span.begin = std::min(end, span.end);
    found.add({begin, span.begin});
  }
  return found;
}

}  // namespace

Understudy::Understudy(Stage& stage, Operand& played, size_t index)
    : operand(played),
      stand_in(stage, *played.object, played.skew),
      index_(index),
      pattern_(pattern_for(played, index)) {}

Spans Understudy::own_spans(const Spans& of_family) const {
  return of_family.shifted(stand_in.inside().begin - operand.object->origin);
}

char Understudy::pattern_at(size_t offset) const {
  return pattern_[offset & (pattern_.size() - 1)];
}

// Each operand has its own guard value, so that a copy from one guard to another shows.
void Understudy::keep_start() {
  const std::span<char> bytes = stand_in.bytes();
  const Span inside = stand_in.inside();
  for (const Span guard : Spans(0, bytes.size()) - Spans(inside.begin, inside.bytes()))
    std::memset(&bytes[guard.begin], static_cast<int>(0xa5 + 2 * (index_ % 16)), guard.bytes());
  for (const Suspect& suspect : operand.suspects) {
    for (const Span span : own_spans(suspect.spans))
      std::memset(&bytes[span.begin], 0, span.bytes());
  }
  start_.assign(bytes.data(), bytes.size());
}

bool Understudy::holds_any_of(const Spans& addresses) const {
  if (addresses.empty() || operand.object->image) return false;
  const Span hull = addresses.hull(), inside = stand_in.inside();
  for (size_t at = inside.begin, word = 0; at + sizeof word <= inside.end; at += sizeof word) {
    std::memcpy(&word, &start_[at], sizeof word);
    if (word - hull.begin < hull.bytes() && addresses.contains(word)) return true;
  }
  return false;
}

void Understudy::reset(const std::function<bool(const Suspect&)>& disturbs) {
  char* const bytes = stand_in.bytes().data();
  if (!std::exchange(is_fresh_, false)) std::ranges::copy(start_, bytes);
  disturbed_ = {};
  for (const Suspect& suspect : operand.suspects) {
    if (disturbs(suspect)) disturbed_ += own_spans(suspect.spans);
  }
  for (const Span span : disturbed_) {
    for (size_t at = span.begin; at < span.end; ++at) bytes[at] = pattern_at(at);
  }
}

void Understudy::judge_writes(const Use& use) {
  const Object& object = *operand.object;
  const char* const bytes = stand_in.bytes().data();
  const Span inside = stand_in.inside();
  const size_t scalar = operand.parameter->scalar_bytes();
  const Spans before = differences(bytes, start_.data(), {0, inside.begin}, scalar);
  const Spans after = differences(bytes, start_.data(), {inside.end, start_.size()}, scalar);
  operand.overran = !before.empty() || !after.empty();
  if (operand.overran) {
    report(Kind::kOutOfBoundsWrite, *object.subject, use,
           after.empty()
               ? tools::text("the kernel writes as far as ", inside.begin - before.hull().begin,
                             " bytes before the object's start")
               : tools::text("the kernel writes as far as ", after.hull().end - inside.end,
                             " bytes past the object's end"));
  }
  const Spans written = differences(bytes, start_.data(), inside, scalar).shifted(0 - inside.begin);
  if (!written.empty() && (object.flags() & CL_MEM_READ_ONLY) != 0) {
    report(Kind::kForbiddenAccess, *object.subject, use,
           tools::text("the kernel writes a CL_MEM_READ_ONLY object, first at byte ",
                       written.hull().begin));
  }
  operand.written = written.shifted(object.origin);
}

void Understudy::keep_result() { result_.assign(stand_in.bytes().data(), stand_in.bytes().size()); }

bool Understudy::repeats_result() const {
  const char* const bytes = stand_in.bytes().data();
  for (const Span span : Spans(0, result_.size()) - disturbed_) {
    if (std::memcmp(bytes + span.begin, &result_[span.begin], span.bytes()) != 0) return false;
  }
  for (const Span span : disturbed_) {
    for (size_t at = first_difference(bytes, result_.data(), span); at < span.end; ++at) {
      if (bytes[at] != result_[at] && (result_[at] != 0 || bytes[at] != pattern_at(at)))
        return false;
    }
  }
  return true;
}

// A written byte differs from what was there in one of the two runs, unless both had a zero there.
void Understudy::find_reach() {
  if (disturbed_.empty()) return;
  constexpr size_t kWidest = 16;
  const char* const bytes = stand_in.bytes().data();
  const auto is_untouched = [&](size_t at) {
    return !disturbed_.contains(at) || (result_[at] == 0 && bytes[at] == pattern_at(at));
  };
  Span reach = disturbed_.hull();
  while (reach.begin < reach.end && is_untouched(reach.begin)) ++reach.begin;
  while (reach.begin < reach.end && is_untouched(reach.end - 1)) --reach.end;
  const size_t shift = operand.object->origin - stand_in.inside().begin;
  if (reach.bytes() > 0) {
    reach = {reach.begin / kWidest * kWidest + shift,
             (reach.end + kWidest - 1) / kWidest * kWidest + shift};
  }
  operand.reach = reach;
}

}  // namespace zcopy::checker
