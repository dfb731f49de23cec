// Seeded random sequences of calls, against plain byte arrays.
#include <list>
#include <random>

#include "support/routes.hpp"

namespace zcopy::test {
namespace {

constexpr size_t kBytes = 2048;

class Model : public ::testing::WithParamInterface<unsigned>, public OnQueue {
 protected:
  Model() : OnQueue(GetParam() % 2 == 0) {}

  struct Part {
    Buffer buffer;
    size_t offset;
  };
  struct Object {
    Bytes expected;
    std::unique_ptr<Array> wrapped;
    std::vector<Part> parts;  // The buffer itself, and then its views.
  };
  struct Pick {
    Object& object;
    const Part& part;
    size_t offset;  // In the part.
    size_t bytes;

    uint8_t* expected() const { return &object.expected[part.offset + offset]; }
  };

  size_t below(size_t limit) { return random() % limit; }

  Pick pick(size_t most = kBytes) {
    Object& object = *std::next(objects.begin(), static_cast<long>(below(objects.size())));
    const Part& part = object.parts[below(object.parts.size())];
    size_t offset = below(part.buffer.size());
    if (below(2) == 0) offset = offset / 512 * 512;
    return {object, part, offset, 1 + below(std::min(most, part.buffer.size() - offset))};
  }

  void create() {
    Object& object = objects.emplace_back();
    object.expected = pattern(kBytes, random());
    if (below(2) == 0) {
      object.parts.push_back(
          {make_buffer(workspace, routes[below(routes.size())], object.expected), 0});
      return;
    }
    object.wrapped = std::make_unique<Array>(kBytes / 4, 0, 16 * below(3));
    std::memcpy(object.wrapped->data(), object.expected.data(), kBytes);
    object.parts.push_back({Buffer::wrap(workspace, *object.wrapped, ZCOPY_READ_WRITE), 0});
  }

  void release_oldest() {
    Object& object = objects.front();
    if (!object.wrapped) {
      EXPECT_EQ(contents(object.parts[0].buffer), object.expected);
    }
    object.parts[0].buffer.release();
    if (object.wrapped) {
      EXPECT_EQ(std::memcmp(object.wrapped->data(), object.expected.data(), kBytes), 0);
    }
    objects.pop_front();
  }

  void map(const Pick& at) {
    const auto access = static_cast<zcopy_access>(1 + below(4));
    const auto view = at.part.buffer.map<uint8_t>(access, at.offset, at.bytes);
    if (access == ZCOPY_READ || access == ZCOPY_READ_WRITE) {
      EXPECT_EQ(Bytes(view.begin(), view.end()), Bytes(at.expected(), at.expected() + at.bytes));
    }
    if (access == ZCOPY_READ) return;
    const Bytes fresh = pattern(access == ZCOPY_OVERWRITE ? at.bytes : below(at.bytes), random());
    std::ranges::copy(fresh, view.begin());
    std::ranges::copy(fresh, at.expected());
  }

  void copy_into(const Pick& to) {
    const Pick from = pick(to.bytes);
    const auto move = [&] {
      copy(workspace, at(to.part.buffer, to.offset), at(from.part.buffer, from.offset), from.bytes);
    };
    if (&to.object == &from.object &&
        std::abs(to.expected() - from.expected()) < static_cast<long>(from.bytes)) {
      EXPECT_EQ(status_of(move), ZCOPY_ERROR_OVERLAP);
      return;
    }
    move();
    std::copy_n(from.expected(), from.bytes, to.expected());
  }

  void step() {
    const Pick at = pick();
    switch (below(8)) {
      case 0:
        create();
        return release_oldest();
      case 1: {
        Part view{at.part.buffer.view(at.offset, at.bytes), at.part.offset + at.offset};
        return at.object.parts.push_back(std::move(view));
      }
      case 2:
      case 3:
        bump(queue(), at.part.buffer, 3);
        at.object.expected = bumped(at.object.expected, 3, at.part.offset, at.part.buffer.size());
        return;
      case 4:
      case 5:
        return copy_into(at);
      default:
        return map(at);
    }
  }

  std::mt19937 random{GetParam()};
  const std::vector<zcopy_route> routes = device_routes();
  std::list<Object> objects;
};

INSTANTIATE_TEST_SUITE_P(Seed, Model, ::testing::Range(0U, 14U));

TEST_P(Model, BuffersMatchPlainArrays) {
  for (int i = 0; i < 3; ++i) create();
  for (int i = 0; i < 250 && !HasFailure(); ++i) {
    SCOPED_TRACE("step " + std::to_string(i));
    step();
  }
  while (!objects.empty()) release_oldest();
}

}  // namespace
}  // namespace zcopy::test
