// One operand through the runs of a rehearsal: what it holds before each, and what became of that.
#pragma once

#include "check/rehearsal.hpp"
#include "check/stand_in.hpp"

namespace zcopy::checker {

// Call these while the stand-in is open.
class Understudy {
 public:
  Understudy(Stage& stage, Operand& played, size_t index);

  // Keeps the original's bytes, with zeros in place of the suspects.
  void keep_start();
  bool holds_any_of(const Spans& addresses) const;

  // Puts the start back, with other values in the suspects that `disturbs` picks.
  void reset(const std::function<bool(const Suspect&)>& disturbs);
  // After the first run. Reports writes that are out of bounds or forbidden.
  void judge_writes(const Use& use);
  void keep_result();
  // Whether a later run gave the kept result, leaving aside disturbed bytes that it left alone.
  bool repeats_result() const;
  // After a disturbed run that did.
  void find_reach();

  Operand& operand;
  StandIn stand_in;

 private:
  Spans own_spans(const Spans& of_family) const;
  char pattern_at(size_t offset) const;

  size_t index_;
  std::string pattern_;
  std::string start_;
  std::string result_;
  Spans disturbed_;
  bool is_fresh_ = true;
};

}  // namespace zcopy::checker
