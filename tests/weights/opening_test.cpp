// Where weights come from, and how they lie on the device.
#include <numeric>

#include "weights/models.hpp"

namespace zcopy::test::opening_test {
namespace {

using ::testing::Not;
using ::testing::ThrowsMessage;
using Opening = WithModels;

Tensors three() { return {{"a", pattern(4096, 1)}, {"b", pattern(8192, 2)}, {"empty", {}}}; }

TEST_F(Opening, CGivesEachTensorAsAnOffsetInOneMem) {
  const std::string path = save("m", safetensors(three(), 0, 1024));
  zcopy_weights* weights = nullptr;
  check(zcopy_weights_open(workspace.get(), path.c_str(), nullptr, &weights));
  const zcopy_weights_report& report = *zcopy_weights_get_report(weights);
  EXPECT_EQ(report.tensor_count, 3U);
  EXPECT_EQ(report.placement == ZCOPY_IN_PLACE, shares_files());
  EXPECT_EQ(report.cache, ZCOPY_CACHE_UNUSED);

  const zcopy_weight& a = *zcopy_weights_at(weights, 0);
  const zcopy_weight& b = *zcopy_weights_find(weights, "b");
  EXPECT_STREQ(a.stored.name, "a");
  EXPECT_STREQ(b.stored.type, "uint8");
  EXPECT_THAT(std::vector(b.stored.shape, b.stored.shape + b.stored.axes),
              ::testing::ElementsAre(8, 1024));
  EXPECT_EQ(a.pieces->mem, b.pieces->mem);
  EXPECT_EQ(b.pieces->offset - a.pieces->offset, 4096U);
  EXPECT_EQ(zcopy_buffer_size(b.pieces->buffer), 8192U);
  EXPECT_EQ(cl::Buffer(a.pieces->mem, true).getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>()(), nullptr);
  EXPECT_EQ(zcopy_weights_find(weights, "empty")->pieces->mem, nullptr);
  EXPECT_EQ(zcopy_weights_find(weights, "c"), nullptr);
  EXPECT_EQ(zcopy_weights_at(weights, 3), nullptr);
  zcopy_weights_release(weights);
}

TEST_F(Opening, CRefusesWhatMakesNoSense) {
  const std::string path = save("m", safetensors(three()));
  const auto open = [&](const std::function<void(zcopy_weights_options&)>& change) {
    zcopy_weights_options options = ZCOPY_WEIGHTS_OPTIONS_INIT;
    change(options);
    auto* weights = reinterpret_cast<zcopy_weights*>(&options);
    const zcopy_status status =
        zcopy_weights_open(workspace.get(), path.c_str(), &options, &weights);
    EXPECT_EQ(weights, nullptr);
    check(status);
  };
  const zcopy_prepare_on_host_callback fails = [](auto, auto, auto, auto, auto) {
    return zcopy_fail(ZCOPY_ERROR_UNSUPPORTED, "no such layout");
  };
  EXPECT_FAILS(open([](auto& o) { o.struct_size = 0; }), ZCOPY_ERROR_INVALID_ARGUMENT, "_INIT");
  EXPECT_FAILS(open([](auto& o) { o.kernel_alignment = 3; }), ZCOPY_ERROR_INVALID_ARGUMENT,
               "power");
  EXPECT_FAILS(open([](auto& o) { o.cache_folder = ""; }), ZCOPY_ERROR_INVALID_ARGUMENT, "empty");
  EXPECT_FAILS(open([](auto& o) { o.layout_key = "k"; }), ZCOPY_ERROR_INVALID_ARGUMENT,
               "nothing prepares");
  EXPECT_FAILS(open([&](auto& o) { o.prepare_on_host = fails; }), ZCOPY_ERROR_INVALID_ARGUMENT,
               "needs a layout_key");
  const auto with_key = [&](zcopy_weights_options& options) {
    options.prepare_on_host = fails;
    options.layout_key = "k";
  };
  EXPECT_FAILS(open(with_key), ZCOPY_ERROR_UNSUPPORTED, "the tensor 'a': no such layout");

  zcopy_weights* weights = nullptr;
  EXPECT_EQ(zcopy_weights_open(nullptr, "m", nullptr, &weights), ZCOPY_ERROR_NULL_POINTER);
  EXPECT_EQ(zcopy_weights_open(workspace.get(), nullptr, nullptr, &weights),
            ZCOPY_ERROR_NULL_POINTER);
  EXPECT_EQ(zcopy_weights_open(workspace.get(), "m", nullptr, nullptr), ZCOPY_ERROR_NULL_POINTER);
  const zcopy_weights_file nothing{-1, nullptr, 0};
  EXPECT_FAILS(Weights(workspace, std::vector{nothing}), ZCOPY_ERROR_FILE, "neither a descriptor");
  zcopy_weights_release(nullptr);
}

TEST_F(Opening, DescriptorsAreOneModelAndMayBeClosedAtOnce) {
  const Tensors more{{"c", pattern(100, 3)}};
  const int first = open_for_reading(save("1", safetensors(three())));
  const int second = open_for_reading(save("2", safetensors(more, 3)));
  EXPECT_FAILS(Weights(workspace, {{first, nullptr, 0}, {first, nullptr, 0}}), ZCOPY_ERROR_FILE,
               "and so has file 1 of 2");
  const Weights weights(workspace, {{first, nullptr, 0}, {second, nullptr, 0}});
  close_descriptor(first);
  close_descriptor(second);
  Tensors all = three();
  all.insert(more.begin(), more.end());
  expect_tensors(weights, all);
}

TEST_F(Opening, CallersMappingIsUsedWhereItIs) {
  const std::string file = safetensors(three());
  const HostVector<char> mapping(file.begin(), file.end());
  // Arm's imports have no sub-buffers.
  const bool shares =
      query_placement(workspace, mapping.data(), 4096, ZCOPY_READ).placement == ZCOPY_IN_PLACE &&
      !workspace.has_route(ZCOPY_ROUTE_ARM_IMPORT);
  const Weights weights(workspace,
                        std::vector{zcopy_weights_file{-1, mapping.data(), file.size()}});
  expect_tensors(weights, three());
  EXPECT_EQ(weights.placement().placement == ZCOPY_IN_PLACE, shares);
  EXPECT_EQ(weights["b"].buffer.host_pointer() == &mapping[file.size() - 8192], shares);
  EXPECT_EQ(std::string(mapping.begin(), mapping.end()), file);
}

// Together they are long enough to stream to a GPU, though no two are aligned alike.
TEST_F(Opening, OddTensorsEachGetAnAlignedPlace) {
  Tensors tensors;
  for (unsigned i = 0; i < 7; ++i) tensors[std::to_string(i)] = pattern((700 << 10) + 2 * i + 1, i);
  tensors["long"] = pattern(5 << 20, 9);
  const Weights weights(workspace, save("m", safetensors(tensors, 1)));
  expect_tensors(weights, tensors);
  EXPECT_EQ(weights["0"].mem, weights["6"].mem);
  EXPECT_EQ(weights.placement().placement, ZCOPY_STAGED);
}

TEST_F(Opening, ReasonNamesTheCheapestCureThatWorks) {
  if (!shares_files() || is_imitated_gpu()) GTEST_SKIP() << "the cures are those of a CPU";
  const std::string at_32 = save("32", safetensors(three(), 32));
  EXPECT_THAT(
      Weights(workspace, at_32, {}).placement().reason,
      HasSubstr("set kernel_alignment to 32 if no kernel has a pointer to a type wider than "
                "float8, and otherwise ask for the cache"));
  WeightsOptions options;
  options.kernel_alignment = 32;
  EXPECT_EQ(Weights(workspace, at_32, options).placement().placement, ZCOPY_IN_PLACE);

  options.kernel_alignment = 64;
  for (const Weights& weights : {Weights(workspace, at_32, options),
                                 Weights(workspace, save("8", safetensors(three(), 8)))}) {
    EXPECT_THAT(weights.placement().reason, Not(HasSubstr("kernel_alignment")));
    EXPECT_THAT(weights.placement().reason, HasSubstr("ask for the cache"));
  }
}

TEST_F(Opening, RequireInPlaceHoldsFromTheOptionsAndFromTheWorkspace) {
  const std::string path = save("m", safetensors(three(), 8));
  BufferOptions strict;
  strict.require_in_place = 1;
  EXPECT_FAILS(Weights(workspace, path, strict), ZCOPY_ERROR_NOT_IN_PLACE,
               "require_in_place is set");
  WorkspaceOptions options;
  options.require_in_place = 1;
  EXPECT_FAILS(Weights(Workspace::adopt(queue(), options), path), ZCOPY_ERROR_NOT_IN_PLACE,
               "require_in_place is set");
}

class SmallDevice : public WithModels {
 protected:
  static constexpr size_t kLimit = 256 << 10;

  void SetUp() override {
    if (layer() == nullptr) GTEST_SKIP() << "only the test layer can lower the device's limit";
    layer()->max_allocation = kLimit;
    workspace = Workspace::adopt(queue());
  }
  ~SmallDevice() override {
    if (layer() != nullptr) layer()->max_allocation = 0;
  }
};

TEST_F(SmallDevice, TensorOverTheLimitComesInPiecesOfWholeRows) {
  constexpr size_t kRow = 1000;
  const Tensors tensors{{"rows", pattern(700 * kRow, 1)},
                        {"whole", pattern(kLimit, 2)},
                        {"x", pattern(2 * kLimit + 1, 3)}};
  const std::string path = save("m", safetensors(tensors, 0, kRow));
  EXPECT_FAILS(Weights(workspace, path), ZCOPY_ERROR_TOO_LARGE, "set allow_pieces");

  WeightsOptions options;
  options.allow_pieces = true;
  for (const char* cache : {"", "/cache", "/cache"}) {
    options.cache_folder = cache[0] != '\0' ? folder + cache : "";
    const Weights weights(workspace, path, options);
    expect_tensors(weights, tensors);
    EXPECT_EQ(weights["rows"].pieces.size(), 3U);
    for (const WeightPiece& piece : weights["rows"].pieces)
      EXPECT_EQ(piece.buffer.size() % kRow, 0U);
    EXPECT_EQ(weights["rows"].mem, nullptr);
    EXPECT_EQ(weights["whole"].pieces.size(), 1U);
  }
}

TEST_F(SmallDevice, OnlyTheHostPreparesATensorOverTheLimit) {
  const std::string path = save("m", safetensors({{"w", pattern(3 * kLimit, 1)}}));
  WeightsOptions options;
  options.allow_pieces = true;
  options.layout_key = "k";
  options.prepare_on_device = [](auto&&...) { return Event(); };
  EXPECT_FAILS(Weights(workspace, path, options), ZCOPY_ERROR_TOO_LARGE, "prepare on the host");

  int calls = 0;
  options.prepare_on_device = nullptr;
  options.prepare_on_host = [&](const StoredTensor&, const void* from, void* to, size_t bytes) {
    ++calls;
    std::transform(static_cast<const uint8_t*>(from), static_cast<const uint8_t*>(from) + bytes,
                   static_cast<uint8_t*>(to), [](uint8_t value) { return value + 1; });
  };
  expect_tensors(Weights(workspace, path, options), {{"w", bumped(pattern(3 * kLimit, 1), 1)}});
  options.cache_folder = folder + "/cache";
  expect_tensors(Weights(workspace, path, options), {{"w", bumped(pattern(3 * kLimit, 1), 1)}});
  EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace zcopy::test::opening_test
