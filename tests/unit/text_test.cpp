#include "common/text.hpp"

#include <gtest/gtest.h>

namespace zcopy::tools {
namespace {

TEST(Printable, KeepsOrdinaryText) {
  const std::string given = "C:\\caf\xc3\xa9 \xe6\xa8\xa1 \xf0\x9f\x99\x82 \xf4\x8f\xbf\xbf~";
  EXPECT_EQ(printable(given), given);
}

TEST(Printable, EscapesControls) {
  EXPECT_EQ(printable(std::string("\0\t\n\r\x1f\x7f", 6)), R"(\x00\t\n\x0d\x1f\x7f)");
  EXPECT_EQ(printable("\xc2\x85\xe2\x80\xa8\xe2\x80\x8f"), "\\u0085\\u2028\\u200f");
}

TEST(Printable, EscapesEachByteThatIsNotUtf8) {
  EXPECT_EQ(printable("\x9b"), R"(\x9b)");                          // No first byte.
  EXPECT_EQ(printable("\xe6\xa8"), R"(\xe6\xa8)");                  // Cut short.
  EXPECT_EQ(printable("\xc3\n"), R"(\xc3\n)");                      // No second byte.
  EXPECT_EQ(printable("\xc1\x81"), R"(\xc1\x81)");                  // Too long a form.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Beyond Unicode.
}

TEST(Printable, CutsBetweenCharacters) {
  const auto repeated = [](int times) {
    std::string result;
    for (int i = 0; i < times; ++i) result += "\xe6\xa8\xa1";
    return result;
  };
  EXPECT_EQ(printable(repeated(333)), repeated(333));
  EXPECT_EQ(printable(repeated(1000)), repeated(166) + "[...]" + repeated(167));
}

}  // namespace
}  // namespace zcopy::tools
