// Sequences of steps for the model test: making them, writing them down, and shrinking them.
//
// A step is only a kind and a seed. It picks its objects from whatever exists when its turn comes,
// so a sequence stays valid when any of its steps is left out.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace zcopy::model {

struct Step {
  std::string kind;
  uint32_t seed = 0;
};
using Sequence = std::vector<Step>;

struct Kind {
  std::string name;
  unsigned weight;
};

// The same seed gives the same sequence with every compiler.
Sequence generate(uint32_t seed, const std::vector<Kind>& kinds);

// As in "wrap.17,map.4".
std::string to_text(const Sequence& sequence);
Sequence from_text(const std::string& text);

// Leaves out steps for as long as the rest still fails.
Sequence shrink(Sequence failing, const std::function<bool(const Sequence&)>& fails);

}  // namespace zcopy::model
