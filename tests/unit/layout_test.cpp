// Layouts, against sets of bytes.
#include "base/layout.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace zcopy::core::layout_test {
namespace {

std::set<size_t> bytes_of(const Layout& rows) {
  std::set<size_t> bytes;
  for (size_t i = 0; i < rows.bytes(); ++i)
    bytes.insert(rows.offset + i / rows.row_bytes * rows.pitch + i % rows.row_bytes);
  return bytes;
}

TEST(Layouts, ClipAndOverlapAgreeWithSets) {
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<size_t>(random() % limit); };
  const auto some_rows = [&] {
    const size_t bytes = 1 + below(5);
    return Layout{below(20), bytes, 1 + below(5), bytes + below(6)};
  };
  for (int round = 0; round < 5000; ++round) {
    const Layout rows = some_rows();
    const Layout other = some_rows();
    const Range range{below(40), below(40)};
    std::set<size_t> expected = bytes_of(rows);
    ASSERT_EQ(rows.overlaps(other), std::ranges::any_of(bytes_of(other), [&](size_t at) {
                return expected.contains(at);
              }));
    std::erase_if(expected, [&](size_t at) { return !range.contains({at, 1}); });
    std::multiset<size_t> seen;
    rows.clip(range, [&](const Layout& part) { seen.merge(bytes_of(part)); });
    ASSERT_TRUE(std::ranges::equal(seen, expected));
  }
}

}  // namespace
}  // namespace zcopy::core::layout_test
