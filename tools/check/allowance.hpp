// The share of the program's time that costly checks may take.
#pragma once

#include "check/journal.hpp"

namespace zcopy::checker {

// False once such checks have taken a quarter of the time. The work is timed until it is destroyed.
class Allowance {
 public:
  // For comparing or copying memory. Small objects are always allowed.
  Allowance(const Subject& subject, size_t bytes);
  Allowance(const Subject& subject, const Use& use, double expected_seconds);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  explicit operator bool() const { return granted_; }
  double spent() const;
  // For time that the program would have spent anyway.
  void refund(double seconds);

 private:
  double start_;
  bool granted_;
};

}  // namespace zcopy::checker
