#include "model/sequence.hpp"

#include <algorithm>
#include <random>
#include <sstream>

namespace zcopy::model {

Sequence generate(uint32_t seed, const std::vector<Kind>& kinds) {
  std::mt19937 random(seed);
  // Each sequence favours some kinds and lacks others, which reaches deeper than an even mix.
  std::vector<const Kind*> urn;
  for (const Kind& kind : kinds) urn.insert(urn.end(), kind.weight * (random() % 4), &kind);
  Sequence sequence{{"set_up", static_cast<uint32_t>(random() % 100000)}};
  for (size_t left = 20 + random() % 60; left > 0 && !urn.empty(); --left) {
    const Kind& kind = *urn[random() % urn.size()];
    sequence.push_back({kind.name, static_cast<uint32_t>(random() % 100000)});
  }
  return sequence;
}

std::string to_text(const Sequence& sequence) {
  std::string text;
  for (const Step& step : sequence) {
    text += (text.empty() ? "" : ",") + step.kind + "." + std::to_string(step.seed);
  }
  return text;
}

Sequence from_text(const std::string& text) {
  Sequence sequence;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ',');) {
    const size_t dot = word.find('.');
    sequence.push_back(
        {word.substr(0, dot), static_cast<uint32_t>(std::stoul(word.substr(dot + 1)))});
  }
  return sequence;
}

Sequence shrink(Sequence failing, const std::function<bool(const Sequence&)>& fails) {
  for (size_t run = failing.size() / 2; run > 0;) {
    const size_t before = failing.size();
    for (size_t end = failing.size(); end > 0 && failing.size() > 1; end -= std::min(run, end)) {
      Sequence shorter = failing;
      shorter.erase(shorter.begin() + static_cast<ptrdiff_t>(end - std::min(run, end)),
                    shorter.begin() + static_cast<ptrdiff_t>(end));
      if (!shorter.empty() && fails(shorter)) failing = std::move(shorter);
    }
    if (run > 1 || failing.size() == before) run /= 2;
  }
  return failing;
}

}  // namespace zcopy::model
