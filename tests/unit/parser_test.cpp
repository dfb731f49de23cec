// Seeded damage to the text that zcopy parses. Each result is sound, or a refusal with a message.
#include <random>

#include "npy/header.hpp"
#include "support/fixture.hpp"

namespace zcopy::test::parser_test {
namespace {

std::string damaged(std::string text, const std::vector<std::string>& words, std::mt19937& random) {
  for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
    const size_t at = random() % (text.size() + 1);
    const size_t way = random() % 4;
    if (way == 0) text.erase(at, 1 + random() % 8);
    if (way == 1) text.insert(at, words[random() % words.size()]);
    if (way == 2) text.replace(at, 1, 1, static_cast<char>(random()));
    if (way == 3) text.replace(at, 1 + random() % 3, words[random() % words.size()]);
  }
  return text;
}

TEST(Parsers, NpyHeaderComesBackAsItWasWrittenAndNeverReachesPastItsFile) {
  const std::vector<std::string> words{
      "(",    ")",     ",", "'", "0", "7", "-1", "18446744073709551615", "99999999999999999999999",
      "True", "'<f8'", "{", "}", " "};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 30000; ++round) {
    npy::Header header;
    header.type = &npy::type_named(std::array{"float32", "uint8", "complex64"}[random() % 3]);
    for (size_t axes = random() % 4; axes > 0; --axes) header.shape.push_back(random() % 5);
    const std::string whole = npy::format_header(header) + std::string(header.data_bytes(), '\0');
    ASSERT_EQ(npy::parse_header(whole).description(), header.description());

    // A vector of the exact size, so that the sanitizer sees a read past its end.
    const std::string text = damaged(whole, words, random);
    const std::vector<char> file(text.begin(), text.end());
    try {
      const npy::Header read = npy::parse_header({file.data(), file.size()});
      ASSERT_LE(read.data_offset, file.size());
      ASSERT_LE(read.data_bytes(), file.size() - read.data_offset);
      ++accepted;
    } catch (const std::runtime_error& error) {
      ASSERT_GT(std::strlen(error.what()), 10U);
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(Parsers, SelectorGivesAListedDeviceOrSaysWhichThereAre) {
  const std::vector<cl_device_id> all = devices();
  std::mt19937 random(2);
  for (int round = 0; round < 3000; ++round) {
    const std::string selector = damaged(std::array{"0", "cpu", " PoCL "}[round % 3],
                                         {"1", "99", "-", "%s", "gpu", "\t"}, random);
    cl_device_id device = nullptr;
    if (zcopy_device_select(selector.c_str(), &device) == ZCOPY_OK) {
      ASSERT_THAT(all, ::testing::Contains(device));
    } else {
      ASSERT_THAT(zcopy_last_error(), HasSubstr("one of these: 0: "));
    }
  }
}

TEST(Parsers, QuirkSwitchesApplyOrSayWhichThereAre) {
  std::mt19937 random(3);
  for (int round = 0; round < 3000; ++round) {
    const std::string text =
        damaged("+greedy-finish,-free-self-copy", {",", "+", "-", " ", "greedy-finish"}, random);
    WorkspaceOptions options;
    options.quirks = text.c_str();
    if (status_of([&] { Workspace::adopt(shared_workspace().queue(), options); }) != ZCOPY_OK) {
      ASSERT_THAT(zcopy_last_error(), HasSubstr("any of these: free-self-copy"));
    }
  }
}

}  // namespace
}  // namespace zcopy::test::parser_test
