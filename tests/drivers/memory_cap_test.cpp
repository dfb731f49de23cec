// A device whose memory runs out.
#include "support/routes.hpp"

namespace zcopy::test::memory_cap_test {
namespace {

constexpr size_t kUnit = size_t{64} << 10;

class MemoryCap : public OnQueue {
 protected:
  MemoryCap() {
    // An earlier test's last block may still be on its way out.
    EXPECT_TRUE(eventually([] { return layer()->bytes_in_all == 0; }));
    layer()->max_in_all = 64 * kUnit;
  }
  ~MemoryCap() override { layer()->max_in_all = 0; }

  const Stream stream{workspace};
  const Pool pool{workspace};
};

TEST_F(MemoryCap, PoolGivesBackFreeBlocksForALargerOne) {
  for (size_t units = 1; units <= 56; ++units) {
    Buffer block = pool.allocate(stream, units * kUnit);
    bump(stream.queue(), block.view(0, 128), 1);
    stream.free_buffer(std::move(block));
  }
  const Buffer held = pool.allocate(stream, 56 * kUnit);
  EXPECT_FAILS(pool.allocate(stream, 16 * kUnit), ZCOPY_ERROR_OUT_OF_MEMORY, "release buffers");
  EXPECT_EQ(pool.usage().bytes_in_use, 56 * kUnit);
}

TEST_F(MemoryCap, PoolGivesBackFreeBlocksForAnyBuffer) {
  stream.free_buffer(pool.allocate(stream, 48 * kUnit));
  const Buffer buffer = Buffer::allocate(workspace, 48 * kUnit);
  EXPECT_EQ(pool.usage().bytes_held, 0U);
}

}  // namespace
}  // namespace zcopy::test::memory_cap_test
