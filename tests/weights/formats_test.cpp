// The formats of weights. The Python tests check them against the formats' own libraries.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "weights/models.hpp"

namespace zcopy::test::formats_test {
namespace {

class WeightFiles : public WithModels {
 protected:
  Weights open(const std::string& bytes) const { return {workspace, save("model", bytes)}; }

  // Each has one tensor "w" of these bytes.
  static std::array<std::string, 3> files(const Bytes& values) {
    const std::string data(values.begin(), values.end());
    const std::string count = std::to_string(data.size());
    std::string gguf = "GGUF" + number<uint32_t>(3) + number(1) + number(1) + text("words") +
                       number<uint32_t>(9) + number<uint32_t>(8) + number(1) + text("one") +
                       text("w") + number<uint32_t>(1) + number(data.size()) +
                       number<uint32_t>(24) + number(0);
    gguf.resize(128);
    return {text(R"({"w":{"dtype":"I8","shape":[)" + count + R"(],"data_offsets":[0,)" + count +
                 "]}}") +
                data,
            gguf + data,
            number(0xF7E58D4F05049CB7) + number(0) + number(1) + text("w") + number(1) +
                number(0xDD5E40F096B4A13F) + number(0) + number(1) + number<uint32_t>(1) +
                number<uint32_t>(0x00010800) + number(data.size()) + text(data)};
  }
};

// The larger size goes through several of a GPU's pinned blocks.
TEST_F(WeightFiles, KernelsReadEachFormatsTensor) {
  for (const size_t bytes : {size_t{64}, size_t{21} << 20}) {
    const Bytes expected = pattern(bytes, 1);
    for (const std::string& file : files(expected)) {
      const Weights weights = open(file);
      EXPECT_TRUE(on_device(weights["w"]) == expected);
      EXPECT_EQ(weights["w"].type, "int8");
      EXPECT_THAT([&] { weights["x"]; }, ::testing::ThrowsMessage<Error>(HasSubstr("like 'w'")));
    }
  }
}

// Renames one file of a folder over another as soon as this thread has read from any. The signal
// is handled before that read returns.
class ReplacementAtFirstRead {
 public:
  ReplacementAtFirstRead(const std::string& folder, const char* from, const char* to) {
    folder_ = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY);
    from_ = from;
    to_ = to;
    earlier_ = std::signal(SIGIO, [](int) { renameat(folder_, from_, folder_, to_); });
    const f_owner_ex this_thread{F_OWNER_TID, gettid()};
    EXPECT_EQ(fcntl(folder_, F_NOTIFY, DN_ACCESS), 0);
    EXPECT_EQ(fcntl(folder_, F_SETOWN_EX, &this_thread), 0);
  }
  ~ReplacementAtFirstRead() {
    close(folder_);
    std::signal(SIGIO, earlier_);
  }

 private:
  static inline int folder_;
  static inline const char* from_;
  static inline const char* to_;
  sighandler_t earlier_;
};

TEST_F(WeightFiles, FileThatIsReplacedWhileItOpensGivesItsOwnTensors) {
  const Bytes expected = pattern(8192, 1);
  for (const std::string& file : files(expected)) {
    std::ofstream(folder + "/model", std::ios::binary) << file;
    std::ofstream(folder + "/next", std::ios::binary) << files(pattern(16384, 2))[0];
    const ReplacementAtFirstRead replacement(folder, "next", "model");
    const Weights weights(workspace, folder + "/model");
    EXPECT_FALSE(std::filesystem::exists(folder + "/next"));
    EXPECT_TRUE(contents(weights["w"].buffer) == expected);
  }
}

TEST_F(WeightFiles, ChangedOrCutHeaderIsRefusedOrStaysInsideTheFile) {
  std::mt19937 random(1);
  size_t refused = 0;
  for (const std::string& whole : files(pattern(16, 1))) {
    for (int round = 0; round < 200; ++round) {
      std::string file = whole;
      file[random() % file.size()] =
          "\0\1\x7f\xff"
          "9-"[random() % 6];
      if (round % 8 == 0) file.resize(random() % file.size());
      const zcopy_status status = status_of([&] {
        for (const Weight& weight : open(file))
          EXPECT_LE(contents(weight.buffer).size(), file.size());
      });
      ASSERT_THAT(status, ::testing::AnyOf(ZCOPY_OK, ZCOPY_ERROR_FILE));
      refused += status != ZCOPY_OK ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 200U);
}

}  // namespace
}  // namespace zcopy::test::formats_test
