// The search for overlapping ranges, against a plain list.
#include "base/intervals.hpp"

#include <random>
#include <set>

#include "support/fixture.hpp"

namespace zcopy::core::intervals_test {
namespace {

struct Item {
  Range range;
  int number;
};

TEST(Intervals, FindsExactlyThoseThatOverlap) {
  std::mt19937 random(1);
  const auto some_range = [&] {
    return Range{random() % 5000, random() % (size_t{1} << random() % 13)};
  };
  Intervals<Item> intervals;
  std::vector<Intervals<Item>::Position> items;
  for (int number = 0; number < 3000; ++number) {
    items.push_back(intervals.insert({some_range(), number}));
    if (items.size() > 60) {
      std::swap(items[random() % items.size()], items.back());
      intervals.erase(items.back());
      items.pop_back();
    }
    const Range wanted = some_range();
    std::multiset<int> expected;
    for (const auto& item : items) {
      const Range range = item->second.range;
      if (std::max(range.offset, wanted.offset) < std::min(range.end(), wanted.end()))
        expected.insert(item->second.number);
    }
    std::multiset<int> found;
    intervals.find(wanted,
                   [&](const Item& item) { return found.insert(item.number) == found.end(); });
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace zcopy::core::intervals_test
