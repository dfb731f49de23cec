// The log callback, which gets the failures that no caller can be told of.
#include "support/routes.hpp"

namespace zcopy::test::log_test {
namespace {

struct Log {
  Log() {
    zcopy_set_log_callback(
        [](zcopy_status status, const char* message, void* self) {
          static_cast<Log*>(self)->lines.push_back(zcopy_status_name(status) + std::string(" ") +
                                                   message);
        },
        this);
  }
  Log(const Log&) = delete;
  ~Log() { zcopy_set_log_callback(nullptr, nullptr); }

  std::vector<std::string> lines;
};

class Logging : public OnQueue {
 protected:
  // zcopy_io_release has no status, and must end the run.
  void release_io_in_failing_run() {
    const Array y(1024);
    Io io(workspace);
    io.set_output("y", y);
    check(zcopy_io_begin(io.get()));
    layer()->failure = CL_OUT_OF_HOST_MEMORY;
    layer()->calls_until_failure = 1;
  }
};

TEST_F(Logging, GetsWhatAReleaseCannotReport) {
  const Log log;
  release_io_in_failing_run();
  EXPECT_THAT(log.lines,
              ::testing::Contains(::testing::AllOf(
                  HasSubstr("ZCOPY_ERROR_OUT_OF_MEMORY while ending a released io's run: "),
                  HasSubstr("CL_OUT_OF_HOST_MEMORY"))));
}

TEST_F(Logging, GetsNothingThatTheCallerHears) {
  const Log log;
  const Array x(1024);
  const Array y(1024);
  Io io(workspace);
  io.set_input("x", x);
  io.set_output("y", y);
  run_add(io, x.size(), 1);
  EXPECT_FAILS(io.unbind("z"), ZCOPY_ERROR_UNKNOWN_NAME, "'z'");
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
}

TEST_F(Logging, GetsNothingOnceRemoved) {
  const Log log;
  zcopy_set_log_callback(nullptr, nullptr);
  release_io_in_failing_run();
  EXPECT_THAT(log.lines, ::testing::IsEmpty());
}

}  // namespace
}  // namespace zcopy::test::log_test
