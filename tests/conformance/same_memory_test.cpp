// Memory that is given to zcopy a second time: as a backing, or as an import.
#include "support/routes.hpp"

namespace zcopy::test::same_memory_test {
namespace {

constexpr size_t kCount = 1024;
constexpr size_t kBytes = 4096;

using SameBacking = OnQueue;

TEST_F(SameBacking, EveryCallbackRunsAfterTheRelease) {
  for (const zcopy_route second_route : {ZCOPY_ROUTE_AUTO, ZCOPY_ROUTE_STAGED}) {
    const Array x(kCount, 100);
    ReleaseSignal first;
    ReleaseSignal second;
    Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE, first.options());
    add(buffer.mem(), buffer.mem(), kCount, 1);
    buffer.set_backing(x.data(), x.bytes(), second.options(second_route));
    if (second_route == ZCOPY_ROUTE_STAGED) {
      EXPECT_EQ(buffer.placement(), ZCOPY_STAGED);
    }
    EXPECT_FALSE(first.comes_unprompted());
    add(buffer.mem(), buffer.mem(), kCount, 1);
    buffer.release();
    ASSERT_TRUE(first.comes());
    ASSERT_TRUE(second.comes());
    EXPECT_EQ(words(x), ramp(kCount, 102));
  }
}

TEST_F(SameBacking, RefusedOptionsChangeNothing) {
  const Array x(kCount, 100);
  Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  const Buffer view = buffer.view(0, kBytes / 2);
  BufferOptions options(ZCOPY_ROUTE_STAGED);
  options.require_in_place = 1;
  EXPECT_FAILS(buffer.set_backing(x.data(), x.bytes(), options), ZCOPY_ERROR_NOT_IN_PLACE,
               "require_in_place");
  EXPECT_EQ(words(view.read<uint32_t>()), ramp(kCount / 2, 100));
}

TEST_F(SameBacking, PartOfTheOldOneIsRefused) {
  Buffer buffer = Buffer::open_file(workspace, temporary_file(pattern(kBytes, 1)).c_str());
  EXPECT_FAILS(buffer.set_backing(buffer.host_pointer(), kBytes / 2), ZCOPY_ERROR_OVERLAP,
               "overlaps the old one");
  EXPECT_EQ(contents(buffer), pattern(kBytes, 1));
}

using SameWrap = OnQueue;

TEST_F(SameWrap, ReleaseClosesTheMapsOfItsViews) {
  const Array x(kCount, 100);
  Buffer first = Buffer::wrap(workspace, x, ZCOPY_READ);
  const Buffer second = Buffer::wrap(workspace, x, ZCOPY_READ);
  const Buffer view = first.view(0, kBytes / 2);
  void* mapped = nullptr;
  check(zcopy_buffer_map(view.get(), ZCOPY_READ, &mapped));
  first.release();
  EXPECT_EQ(second.ownership().open_maps, 0U);
}

TEST_F(SameWrap, RefusedRunBindsNoOtherWrap) {
  const Array x(kCount, 100);
  Buffer first = Buffer::wrap(workspace, x, ZCOPY_READ);
  const Buffer second = Buffer::wrap(workspace, x, ZCOPY_READ);
  Io half(workspace);
  half.set_input("x", first, kBytes / 2);
  Io whole(workspace);
  whole.set_input("x", x);
  const auto run = half.begin();
  first.release();
  EXPECT_FAILS(whole.begin(), ZCOPY_ERROR_IN_RUN, "read the same bytes");
  EXPECT_EQ(second.ownership().is_bound, 0);
}

TEST_F(SameWrap, CachedPointerGoesWhileItsIosQueueIsInFlight) {
  const Array x(kCount, 100);
  const Array next(kCount);
  const Registration promise(x);
  const Stream stream(workspace);
  Io io(workspace);
  stream.take(io);
  io.set_input("x", x);
  io.run([](auto&) {});
  io.set_input("x", next);
  const Gate gate(stream.queue());
  const Buffer buffer = Buffer::wrap(workspace, x, ZCOPY_READ_WRITE);
  EXPECT_EQ(words(buffer.read<uint32_t>()), ramp(kCount, 100));
}

class SameImport : public OnQueue {
 protected:
  Buffer import(zcopy_access access, zcopy_route route = ZCOPY_ROUTE_STAGED) const {
    return Buffer::import(workspace, file.external(kBytes), access, BufferOptions(route));
  }

  const MemoryFile file{pattern(kBytes, 1)};
};

TEST_F(SameImport, SecondCopyOfWrittenMemoryIsRefused) {
  Buffer first = import(ZCOPY_READ_WRITE);
  bump(queue(), first, 1);
  EXPECT_FAILS(import(ZCOPY_READ_WRITE), ZCOPY_ERROR_OVERLAP, "another import");
  EXPECT_FAILS(import(ZCOPY_READ), ZCOPY_ERROR_OVERLAP, "another import");
  first.release();
  EXPECT_EQ(file.read(kBytes), bumped(pattern(kBytes, 1), 1));
}

TEST_F(SameImport, ReadersNeedNoTurns) {
  const Buffer first = import(ZCOPY_READ);
  const Buffer second = import(ZCOPY_READ);
  EXPECT_EQ(contents(first), pattern(kBytes, 1));
  EXPECT_EQ(contents(second), pattern(kBytes, 1));
}

TEST_F(SameImport, BoundImportsTakeTurns) {
  std::array<Io, 2> ios{Io(workspace), Io(workspace)};
  std::array<Buffer, 2> imports;
  for (size_t i = 0; i < ios.size(); ++i) {
    imports[i] = import(ZCOPY_READ_WRITE);
    ios[i].set_inout("x", imports[i]);
  }
  for (size_t i = 0; i < ios.size(); ++i) {
    auto run = ios[i].begin();
    EXPECT_FAILS(ios[1 - i].begin(), ZCOPY_ERROR_OVERLAP, "another import");
    EXPECT_FAILS(imports[1 - i].read<uint8_t>(), ZCOPY_ERROR_OVERLAP, "another import");
    EXPECT_FAILS(imports[1 - i].unbind(), ZCOPY_ERROR_OVERLAP, "another import");
    bump(queue(), imports[i], 1);
    run.end_async();
  }
  for (Buffer& buffer : imports) buffer.release();
  EXPECT_EQ(file.read(kBytes), bumped(pattern(kBytes, 1), 2));
}

TEST_F(SameImport, EveryUseComesAfterTheOthersRunInFlight) {
  const Buffer written = import(ZCOPY_READ_WRITE);
  const Stream stream(workspace);
  Io writer(workspace);
  stream.take(writer);
  writer.set_inout("x", written);
  const Buffer other = import(ZCOPY_READ);
  Io reader(workspace);
  reader.set_input("x", other);

  const auto copied = [&](const Buffer& from) {
    Bytes seen(kBytes);
    copy(workspace, at(seen.data()), at(from), kBytes);
    return seen;
  };
  const std::vector<std::function<Bytes()>> uses{[&] { return contents(other); },
                                                 [&] { return copied(other); },
                                                 [&] { return copied(import(ZCOPY_READ)); },
                                                 [&] {
                                                   other.unbind();
                                                   return copied(other);
                                                 }};
  for (size_t i = 0; i < uses.size(); ++i) {
    auto run = writer.begin();
    Gate gate(stream.queue());
    bump(stream.queue(), written, 1);
    gate.open_when_idle();
    run.end_async();
    EXPECT_EQ(uses[i](), bumped(pattern(kBytes, 1), i + 1)) << i;
    writer.wait();
  }
}

TEST_F(SameImport, NoRunJoinsOneThatWritesTheOtherImport) {
  const Buffer read = import(ZCOPY_READ);
  Io both(workspace);
  both.set_input("x", read);
  Buffer written = import(ZCOPY_READ_WRITE);
  both.set_inout("y", written);
  Io late(workspace);
  late.set_input("x", read);
  const auto run = both.begin();
  bump(queue(), written, 1);
  written.release();
  EXPECT_FAILS(late.begin(), ZCOPY_ERROR_IN_RUN, "end that run first");
}

}  // namespace
}  // namespace zcopy::test::same_memory_test
