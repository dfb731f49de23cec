// What the tests share: one context with a few kernels, arrays at chosen addresses, and a fixture
// that runs each test on an in-order and an out-of-order queue.
#pragma once

#include <gmock/gmock.h>

#include <future>
#include <span>
#include <thread>

#include "common/opencl.hpp"
#include "layer/control.hpp"
#include "support/system.hpp"
#include "support/waiting.hpp"

namespace zcopy::test {

using Words = std::vector<uint32_t>;
using ::testing::HasSubstr;

// first, first + 1, ... Expected values are always made anew, never read from memory under test.
Words ramp(size_t count, uint32_t first);

template <class Array>
Words words(const Array& array) {
  return {array.begin(), array.end()};
}

// Words that start `offset` bytes into a page.
class Array {
 public:
  explicit Array(size_t count, uint32_t first = 0, size_t offset = 0);

  uint32_t* data() const { return span_.data(); }
  size_t size() const { return span_.size(); }
  size_t bytes() const { return span_.size_bytes(); }
  uint32_t* begin() const { return data(); }
  uint32_t* end() const { return data() + size(); }
  uint32_t& operator[](size_t i) const { return span_[i]; }
  std::span<uint32_t> part(size_t first, size_t count) const { return span_.subspan(first, count); }
  void fill(uint32_t first) const;

 private:
  HostVector<uint32_t> block_;
  std::span<uint32_t> span_;
};

// Holds back a queue's later commands until it is opened or destroyed.
class Gate {
 public:
  explicit Gate(cl_command_queue queue);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  void open();
  // Opens it from another thread, once nothing else can go on. A call that fails to wait returns
  // before that, and work that fails to follow runs before that.
  void open_when_idle();
  bool is_open() const { return open_; }

 private:
  cl::UserEvent event_;
  std::atomic<bool> open_{false};
  std::thread opener_;
};

// A release callback that a test can wait for. A second call of it would end the process.
class ReleaseSignal {
 public:
  // `then` runs inside the callback.
  explicit ReleaseSignal(std::function<void()> then = [] {}) : then_(std::move(then)) {}

  BufferOptions options(zcopy_route route = ZCOPY_ROUTE_AUTO);
  // Whether it comes with no further call from the test.
  bool comes_unprompted() const;
  bool comes() const {
    return eventually([this] { return fired_.load(); });
  }

 private:
  std::function<void()> then_;
  std::atomic<bool> fired_{false};
};

const Workspace& shared_workspace();

// Throws if a layer that was asked for did not load: the loader ignores a bad OPENCL_LAYERS
// without a word.
const char* checked_device_name();

// What the platform gives for the name of an extension's function.
void* extension(const char* name);

// Null unless the test layer is loaded.
LayerControl* layer();

// Whether the test layer has taken a GPU driver's personality. Placements then differ by the kind
// of memory, and personality_test.cpp has them.
bool is_imitated_gpu();

// NVIDIA's driver uses freed memory if a kernel is released while a launch of it is held back.
bool needs_kernels_kept();

bool has_quirk(const Workspace& workspace, std::string_view name);

constexpr const char* kImportsTakeNoCommands = "Arm's extension forbids commands on its imports";

// What ZCOPY_TEST_PLACEMENT says that page-aligned wrapped memory must get in this configuration.
zcopy_placement expected_placement();

// Launches on any queue of the shared context, from any thread: out[i] = in[i] + amount.
cl::Event add(cl_command_queue queue, cl_mem in, cl_mem out, size_t count, uint32_t amount);
cl::Kernel kernel_named(const char* name);

// Calls `work(index)` on that many threads at once, and rethrows a failure.
void on_threads(uint32_t count, const std::function<void(uint32_t)>& work);

// The status that a C++ call throws, or ZCOPY_OK.
zcopy_status status_of(const std::function<void()>& call);

#define EXPECT_FAILS(call, status, text)                                                   \
  do {                                                                                     \
    EXPECT_STREQ(zcopy_status_name(status_of([&] { static_cast<void>(call); })), #status); \
    EXPECT_THAT(zcopy_last_error(), HasSubstr(text));                                      \
  } while (false)

class OnQueue : public ::testing::Test {
 protected:
  explicit OnQueue(bool in_order = true);
  // Intel's CPU runtime can deadlock when an out-of-order queue is released with commands in
  // flight.
  ~OnQueue() override { clFinish(queue()); }

  cl::Event add(cl_mem in, cl_mem out, size_t count, uint32_t amount) const {
    return test::add(queue(), in, out, count, amount);
  }
  // One run of "y" = "x" + amount.
  void run_add(Io& io, size_t count, uint32_t amount) const;

  cl::CommandQueue queue;
  Workspace workspace;
};

class OnBothQueues : public ::testing::WithParamInterface<bool>, public OnQueue {
 protected:
  OnBothQueues() : OnQueue(GetParam()) {}
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define SUITE_ON_BOTH_QUEUES(name)                                                    \
  class name : public OnBothQueues {};                                                \
  INSTANTIATE_TEST_SUITE_P(Queue, name, ::testing::Bool(), [](const auto& in_order) { \
    return in_order.param ? "InOrder" : "OutOfOrder";                                 \
  })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace zcopy::test
