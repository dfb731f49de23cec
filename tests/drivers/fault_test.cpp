// Fails each OpenCL call of each operation in turn. Every time there must be a clear error or the
// right result, no leaked handle, and whole inputs.
#include <unistd.h>

#include "weights/models.hpp"

namespace zcopy::test::fault_test {
namespace {

constexpr size_t kCount = 1024;

// The test's own OpenCL calls are not under test.
template <class Work>
void unharmed(Work work) {
  const int64_t remaining = layer()->calls_until_failure.exchange(0);
  work();
  layer()->calls_until_failure = remaining;
}

class Faults : public ::testing::WithParamInterface<std::tuple<bool, Copies, bool>>,
               public OnQueue {
 protected:
  Faults() : OnQueue(std::get<0>(GetParam())) {
    layer()->copies = std::get<1>(GetParam());
    options.force_staging = std::get<2>(GetParam()) ? 1 : 0;
    kernel_named("add");
  }
  ~Faults() override { layer()->copies = Copies::kNone; }

  void add(cl_mem in, cl_mem out) const {
    unharmed([&] { OnQueue::add(in, out, kCount, 1); });
  }

  // `operation` must leave y = x + 1, or throw.
  void fail_each_call(const std::function<void(const Workspace&)>& operation) {
    const int64_t handles = layer()->live_handles;
    int errors = 0;
    for (int64_t call = 1; !HasFailure(); ++call) {
      SCOPED_TRACE("failing call " + std::to_string(call));
      y.fill(0);
      layer()->failure = call % 2 == 0 ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES;
      layer()->calls_until_failure = call;
      const zcopy_status status = status_of([&] { operation(Workspace::adopt(queue(), options)); });
      const bool all_calls_made = layer()->calls_until_failure.exchange(0) > 0;
      queue.finish();

      EXPECT_EQ(words(x), ramp(kCount, 100));
      // Memory that was released with work in flight goes a little after that work.
      eventually([&] { return layer()->live_handles == handles; });
      EXPECT_EQ(layer()->live_handles, handles);
      if (status == ZCOPY_OK) {
        EXPECT_EQ(words(y), ramp(kCount, 101));
      } else {
        ++errors;
        EXPECT_FALSE(all_calls_made) << zcopy_last_error();
        EXPECT_NE(status, ZCOPY_ERROR_INTERNAL);
        EXPECT_THAT(zcopy_last_error(), HasSubstr("; "));
      }
      if (all_calls_made) break;
    }
    EXPECT_GT(errors, 5);
  }

  WorkspaceOptions options;
  Array x{kCount, 100};
  Array y{kCount};
};

INSTANTIATE_TEST_SUITE_P(Drivers, Faults,
                         ::testing::Values(std::tuple(true, Copies::kNone, false),
                                           std::tuple(true, Copies::kAll, false),
                                           std::tuple(false, Copies::kAll, false),
                                           std::tuple(true, Copies::kNone, true)));

TEST_P(Faults, PreparingWeights) {
  const auto* first = reinterpret_cast<const uint8_t*>(x.data());
  const std::string file = safetensors({{"odd", {1}}, {"x", {first, first + x.bytes()}}}, 8);
  const std::string path = temporary_file({file.begin(), file.end()});
  WeightsOptions asked;
  asked.layout_key = "plus one";
  asked.prepared_bytes = [](const StoredTensor& one) {
    return one.name == "x" ? one.stored_bytes : 0;
  };
  asked.prepare_on_device = [&](const StoredTensor&, cl_mem from, cl_mem to, size_t) {
    add(from, to);
    return Event();
  };
  for (const std::string& cache : {std::string(), path + ".cache"}) {
    asked.cache_folder = cache;
    fail_each_call([&](const Workspace& faulty) {
      const Weights weights(faulty, path, asked);
      copy(faulty, at(y.data()), at(weights["x"].buffer), y.bytes());
    });
  }
  std::filesystem::remove_all(asked.cache_folder);
}

TEST_P(Faults, CreatingAWorkspace) {
  fail_each_call([&](const Workspace&) {
    const Workspace created(options);
    y.fill(101);
  });
}

TEST_P(Faults, WrapMapAndRelease) {
  fail_each_call([&](const Workspace& own) {
    Buffer in = Buffer::wrap(own, x, ZCOPY_READ);
    Buffer middle = Buffer::allocate(own, x.bytes());
    Buffer out = Buffer::wrap(own, y, ZCOPY_READ_WRITE);
    auto source = in.read<uint32_t>();
    auto target = middle.overwrite<uint32_t>();
    std::ranges::copy(source, target.begin());
    source.unmap();
    target.unmap();
    add(middle.mem(), out.mem());
    out.release();
    middle.release();
    in.release();
  });
}

TEST_P(Faults, AsyncMaps) {
  fail_each_call([&](const Workspace& own) {
    const Buffer in = Buffer::wrap(own, x, ZCOPY_READ);
    const Buffer out = Buffer::allocate(own, x.bytes());
    add(in.mem(), out.mem());
    auto mapped = out.map_async<uint32_t>(ZCOPY_READ_WRITE);
    unharmed([&] { mapped.second.wait(); });
    std::ranges::copy(mapped.first, y.begin());
    mapped.first.unmap_async(mapped.second);
  });
}

TEST_P(Faults, ViewsCopiesAndEveryAllocatingRoute) {
  for (const zcopy_route route :
       {ZCOPY_ROUTE_ALLOC_HOST_PTR, ZCOPY_ROUTE_DEVICE, ZCOPY_ROUTE_SVM_COARSE}) {
    fail_each_call([&](const Workspace& own) {
      const Buffer staging =
          Buffer::allocate(own, x.bytes(), ZCOPY_READ_WRITE, BufferOptions(route));
      const Buffer arena = Buffer::allocate(own, 2 * x.bytes(), ZCOPY_READ_WRITE,
                                            BufferOptions(ZCOPY_USE_INTERMEDIATE));
      Buffer adopted = Buffer::adopt(own, arena.mem());
      const Buffer view = adopted.view(x.bytes(), x.bytes());
      copy(own, at(staging), at(x.data()), x.bytes());
      const Event copied = copy_async(own, at(view), at(staging), x.bytes());
      add(view.mem(), view.mem());
      copy(own, at(y.data()), at(view), 64, x.bytes() / 64);
    });
  }
}

TEST_P(Faults, ImagesAndNewBackings) {
  fail_each_call([&](const Workspace& own) {
    const zcopy_image_layout layout{sizeof layout, {CL_RGBA, CL_UNSIGNED_INT8}, 32, 32, 0, 0};
    const Buffer image = Buffer::wrap_image(own, x.data(), layout, ZCOPY_READ);
    Buffer out = Buffer::allocate(own, y.bytes());
    out.set_backing(y.data(), y.bytes());
    copy(own, at(out), at(image), y.bytes());
    add(out.mem(), out.mem());
    out.release();
  });
}

TEST_P(Faults, StreamsPoolsAndPipelines) {
  fail_each_call([&](const Workspace& own) {
    const Stream stream(own);
    const Buffer scratch = Pool(own).allocate(stream, x.bytes());
    copy(own, at(scratch), at(x.data()), x.bytes());
    stream.join(stream.join());
    stream.wait();
    PipelineOptions chunked;
    chunked.chunk_items = kCount / 2;
    Pipeline(own, chunked).run({input(x.data()), output(y.data())}, kCount, [](auto& chunk) {
      unharmed([&] { test::add(chunk.queue, chunk.mems[0], chunk.mems[1], chunk.items, 1); });
    });
  });
}

TEST_P(Faults, Runs) {
  fail_each_call([&](const Workspace& own) {
    const Buffer out = Buffer::wrap(own, y, ZCOPY_READ_WRITE);
    Io io(own);
    io.set_input("x", x);
    io.set_output("y", out);
    io.run([&](auto& run) { add(run["x"], run["y"]); });
    auto run = io.begin();
    add(run["x"], run["y"]);
    run.end_async();
    io.wait();
  });
}

TEST_P(Faults, AnIoThatFailedRunsAgain) {
  fail_each_call([&](const Workspace& own) {
    Io io(own);
    io.set_input("x", x);
    io.set_output("y", y);
    const auto step = [&] { io.run([&](auto& run) { add(run["x"], run["y"]); }); };
    for (int i = 0; i < 2; ++i) {
      if (status_of(step) != ZCOPY_OK) step();
    }
  });
}

TEST_P(Faults, NoMapOutlastsAFailedCopyOrAReleasedView) {
  fail_each_call([&](const Workspace& own) {
    const Array fresh(kCount, 101);
    const Buffer buffer = Buffer::wrap(own, y, ZCOPY_READ);
    status_of([&] { copy(own, at(buffer), at(fresh.data()), y.bytes()); });
    Buffer view = buffer.view(0, 128);
    void* mapped = nullptr;
    const zcopy_status status = zcopy_buffer_map(view.get(), ZCOPY_READ, &mapped);
    status_of([&] { view.release(); });
    unharmed([&] { EXPECT_EQ(status_of([&] { Io(own).set_input("x", buffer); }), ZCOPY_OK); });
    y.fill(101);
    if (status != ZCOPY_OK) check(zcopy_fail(status, "the map failed; try again"));
  });
}

TEST_P(Faults, AMoveThatFailsLeavesAWholeBuffer) {
  for (const bool wrapped : {true, false}) {
    fail_each_call([&](const Workspace& own) {
      const Array array(kCount, 101);
      Workspace far(nullptr);
      Buffer buffer;
      unharmed([&] {
        far = Workspace(options);
        buffer = wrapped ? Buffer::wrap(own, array, ZCOPY_READ_WRITE)
                         : Buffer::allocate(own, array.bytes());
        std::ranges::copy(ramp(kCount, 101), buffer.overwrite<uint32_t>().begin());
      });
      const zcopy_status status = status_of([&] { move_to(far, buffer); });
      const std::string message = zcopy_last_error();
      unharmed([&] {
        std::ranges::copy(buffer.read<uint32_t>(), y.begin());
        buffer.release();
      });
      EXPECT_EQ(words(y), ramp(kCount, 101));
      if (status != ZCOPY_OK) check(zcopy_fail(status, message.c_str()));
    });
  }
}

TEST_P(Faults, ReleaseOfWeightsWaitsForEachReaderWhateverFails) {
  for (int64_t call = 1, left = 0; left == 0; ++call) {
    const Workspace own = Workspace::adopt(queue(), options);
    const Stream stream(own);
    const Buffer out = Buffer::allocate(own, x.bytes());
    Buffer weights = Buffer::wrap(own, x, ZCOPY_READ);
    Gate gate(stream.queue());
    test::add(stream.queue(), weights.mem(), out.mem(), kCount, 1);
    gate.open_when_idle();
    layer()->failure = CL_OUT_OF_RESOURCES;
    layer()->calls_until_failure = call;
    zcopy_buffer_release(weights.detach());
    left = layer()->calls_until_failure.exchange(0);
    EXPECT_TRUE(gate.is_open()) << "failing call " << call;
    stream.wait();
  }
}

}  // namespace
}  // namespace zcopy::test::fault_test
