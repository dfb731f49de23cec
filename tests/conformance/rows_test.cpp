// Bindings of rows, with other bytes between them.
#include "support/planes.hpp"

namespace zcopy::test::rows_test {
namespace {

SUITE_ON_BOTH_QUEUES(BoundRows);

constexpr size_t kPitch = 128;
constexpr size_t kRows = 32;
constexpr size_t kBytes = kPitch * kRows;

struct Canvas : HostVector<uint8_t> {
  explicit Canvas(unsigned seed) : HostVector<uint8_t>(kBytes) {
    std::ranges::copy(pattern(kBytes, seed), begin());
  }
  Bytes bytes() const { return {begin(), end()}; }
};

// What add_rows makes of `width` columns of a pattern.
Bytes with_columns(Bytes bytes, size_t to, unsigned seed, size_t from, size_t width) {
  const Bytes source = pattern(kBytes, seed);
  for (size_t row = 0; row < kBytes; row += kPitch) {
    for (size_t x = 0; x < width; ++x) bytes[row + to + x] = source[row + from + x] + 1;
  }
  return bytes;
}

zcopy_plane columns(const Run& run, const char* name, size_t width) {
  return rows_in(run[name], width, kRows, kPitch);
}

TEST_P(BoundRows, BytesBetweenRowsAreNeverWritten) {
  for (const size_t left : {0, 3, 64}) {
    const Canvas in(1);
    Canvas out(2);
    Io io(workspace);
    io.set_rows("x", ZCOPY_READ, &in[5], 40, kRows, kPitch);
    io.set_rows("y", ZCOPY_OVERWRITE, &out[left], 40, kRows, kPitch);
    const bool in_place = io.placement("y").placement == ZCOPY_IN_PLACE;
    if (!is_imitated_gpu()) {
      EXPECT_EQ(in_place, expected_placement() == ZCOPY_IN_PLACE) << io.placement("y").reason;
    }
    Bytes expected = pattern(kBytes, 2);
    for (const uint8_t round : {1, 2, 3, 4, 5, 6}) {
      io.run([&](auto& run) {
        add_rows(queue(), columns(run, "x", 40), columns(run, "y", 40));
        if (!in_place) out[kPitch + 120] = expected[kPitch + 120] = round;
      });
      ASSERT_EQ(out.bytes(), with_columns(expected, left, 1, 5, 40));
    }
  }
}

TEST_P(BoundRows, OutputsMayLieSideBySideButNotOverlap) {
  Canvas canvas(1);
  Io io(workspace);
  io.set_rows("x", ZCOPY_READ, &canvas[90], 30, kRows, kPitch);
  io.set_rows("left", ZCOPY_OVERWRITE, canvas.data(), 30, kRows, kPitch);
  io.run([&](auto& run) { add_rows(queue(), columns(run, "x", 30), columns(run, "left", 30)); });
  io.set_rows("right", ZCOPY_OVERWRITE, &canvas[29], 30, kRows, kPitch);
  EXPECT_FAILS(io.begin(), ZCOPY_ERROR_OVERLAP, "'left' and 'right' overlap");
  io.set_rows("right", ZCOPY_OVERWRITE, &canvas[30], 30, kRows, kPitch);
  std::ranges::copy(pattern(kBytes, 7), canvas.begin());
  io.run([&](auto& run) {
    for (const char* name : {"left", "right"})
      add_rows(queue(), columns(run, "x", 30), columns(run, name, 30));
  });
  EXPECT_EQ(canvas.bytes(),
            with_columns(with_columns(pattern(kBytes, 7), 0, 7, 90, 30), 30, 7, 90, 30));
  EXPECT_EQ(io.placement("left").placement, ZCOPY_STAGED);
}

TEST_P(BoundRows, RegisteredMemoryBindsAgainWithOtherRows) {
  const Canvas in(1);
  Canvas out(2);
  const Registration promise(out);
  Io io(workspace);
  io.set_input("x", in);
  // All of these have one span.
  const size_t span = (kRows - 1) * kPitch + 64;
  for (const size_t width : {size_t{64}, kPitch, size_t{64}}) {
    std::ranges::copy(pattern(kBytes, 2), out.begin());
    width == 64 ? io.set_rows("y", ZCOPY_OVERWRITE, out.data(), 64, kRows, kPitch)
                : io.set_output("y", out.data(), span);
    io.run([&](auto& run) {
      width == 64 ? add_rows(queue(), columns(run, "x", 64), columns(run, "y", 64))
                  : add_rows(queue(), rows_in(run["x"], span, 1, 0), rows_in(run["y"], span, 1, 0));
    });
    Bytes expected = with_columns(pattern(kBytes, 2), 0, 1, 0, width);
    std::copy_n(&pattern(kBytes, 2)[span], kBytes - span, &expected[span]);
    ASSERT_EQ(out.bytes(), expected);
  }
}

TEST_P(BoundRows, RowsAtTheStartOfABufferKeepItsOtherBytes) {
  const Canvas in(1);
  Canvas out(2);
  const Buffer buffer = Buffer::wrap(workspace, out, ZCOPY_READ_WRITE);
  Io io(workspace);
  io.set_input("x", in);
  io.set_rows("y", ZCOPY_OVERWRITE, out.data(), 40, kRows, kPitch);
  std::ranges::copy(pattern(kBytes, 3), out.begin());
  io.run([&](auto& run) { add_rows(queue(), columns(run, "x", 40), columns(run, "y", 40)); });
  EXPECT_EQ(out.bytes(), with_columns(pattern(kBytes, 3), 0, 1, 0, 40));
}

TEST_P(BoundRows, BadRowsAreRefused) {
  const Canvas in(1);
  Io io(workspace);
  EXPECT_FAILS(io.set_rows("x", ZCOPY_READ, in.data(), 40, 2, 39), ZCOPY_ERROR_INVALID_ARGUMENT,
               "pitch of 39");
  EXPECT_FAILS(io.set_rows("x", ZCOPY_READ, in.data(), 40, SIZE_MAX, 64), ZCOPY_ERROR_OUT_OF_RANGE,
               "overflow");
  EXPECT_FAILS(io.set_rows("x", ZCOPY_WRITE, in.data(), 40, 2, 64), ZCOPY_ERROR_INVALID_ARGUMENT,
               "not a direction");
}

}  // namespace
}  // namespace zcopy::test::rows_test
