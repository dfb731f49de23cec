// Preparing, and the cache. tests/runtimes has what takes other processes: kills, full disks, races
// and memory.
#include "weights/models.hpp"

namespace zcopy::test::cache_test {
namespace {

namespace fs = std::filesystem;
using ::testing::ThrowsMessage;

constexpr size_t kTail = 100;

// Those whose names start with "w" get prepared.
Tensors stored(unsigned seed = 0, size_t first_bytes = 9000) {
  return {{"norm", pattern(300, seed + 1)},
          {"w.empty", {}},
          {"w1", pattern(first_bytes, seed + 2)},
          {"w2", pattern(1001, seed + 3)}};
}

// The layout reverses the bytes, and has a tail that it leaves as zeros.
Tensors reversed(Tensors tensors) {
  for (auto& [name, bytes] : tensors) {
    if (name[0] != 'w' || bytes.empty()) continue;
    std::ranges::reverse(bytes);
    bytes.resize(bytes.size() + kTail);
  }
  return tensors;
}

class Cache : public WithModels {
 protected:
  explicit Cache(bool on_device = false, bool in_order = true) : WithModels(in_order) {
    options.cache_folder = cache;
    options.layout_key = "reversed 1";
    options.prepared_bytes = [](const StoredTensor& tensor) {
      return tensor.name[0] == 'w' ? tensor.stored_bytes + kTail : 0;
    };
    if (on_device) {
      options.prepare_on_device = [this](const StoredTensor& tensor, cl_mem from, cl_mem to,
                                         size_t) {
        ++calls;
        return reverse_on_device(from, to, static_cast<size_t>(tensor.stored_bytes));
      };
    } else {
      options.prepare_on_host = [this](const StoredTensor& tensor, const void* from, void* to,
                                       size_t) {
        ++calls;
        const auto* first = static_cast<const char*>(from);
        std::reverse_copy(first, first + tensor.stored_bytes, static_cast<char*>(to));
      };
    }
  }

  // Loads the model, checks its bytes, and says what became of the cache.
  CacheUse load(const Tensors& expected = reversed(stored())) {
    calls = 0;
    const Weights weights(workspace, model, options);
    expect_tensors(weights, expected);
    const bool is_cached = weights.cache().outcome != ZCOPY_CACHE_FAILED &&
                           weights.cache().outcome != ZCOPY_CACHE_UNUSED;
    EXPECT_EQ(weights.placement().placement == ZCOPY_IN_PLACE, is_cached && shares_files())
        << weights.placement().reason;
    return weights.cache();
  }

  std::vector<fs::path> entries() const {
    std::vector<fs::path> found;
    if (!fs::exists(cache)) return found;
    for (const fs::directory_entry& file : fs::directory_iterator(cache)) {
      if (file.path().extension() != ".checked") found.push_back(file.path());
    }
    return found;
  }

  // In the same file, and with the time that it had.
  static void overwrite(const fs::path& path, const std::string& bytes) {
    const fs::file_time_type time = fs::last_write_time(path);
    std::fstream(path, std::ios::binary | std::ios::in | std::ios::out) << bytes;
    fs::resize_file(path, bytes.size());
    fs::last_write_time(path, time);
  }

  const std::string cache = folder + "/a/cache";
  std::string model = save("model", safetensors(stored(), 8));
  WeightsOptions options;
  int calls = 0;

 private:
  Event reverse_on_device(cl_mem from, cl_mem to, size_t bytes) const {
    static const auto* const program = new cl::Program(tools::build_program(workspace, R"(
        kernel void reverse(global const uchar* from, global uchar* to, ulong bytes) {
          const size_t i = get_global_id(0);
          if (i < bytes) to[bytes - 1 - i] = from[i];
        })"));
    cl::Kernel kernel(*program, "reverse");
    kernel.setArg(0, sizeof(cl_mem), &from);
    kernel.setArg(1, sizeof(cl_mem), &to);
    kernel.setArg(2, cl_ulong{bytes});
    cl::Event done;
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, (bytes + 63) / 64 * 64, 64, nullptr, &done);
    // The load must also be right for a function that gives no event.
    return Event(calls % 2 == 0 ? std::exchange(done(), nullptr) : nullptr);
  }
};

class Preparing : public ::testing::WithParamInterface<std::string>, public Cache {
 protected:
  Preparing() : Cache(GetParam() != "OnHost", GetParam() != "OutOfOrder") {}
};
INSTANTIATE_TEST_SUITE_P(Where, Preparing, ::testing::Values("OnHost", "OnDevice", "OutOfOrder"),
                         [](const auto& where) { return where.param; });

// The larger size takes several chunks, and streams to a GPU.
TEST_P(Preparing, RunsOnceWithTheCacheAndEachTimeWithout) {
  for (const size_t bytes : {size_t{9000}, (size_t{5} << 20) + 3}) {
    model = save(std::to_string(bytes), safetensors(stored(0, bytes), 8));
    const Tensors expected = reversed(stored(0, bytes));
    options.cache_folder = cache;
    EXPECT_EQ(load(expected).outcome, ZCOPY_CACHE_WRITTEN);
    EXPECT_EQ(calls, 2);
    EXPECT_EQ(load(expected).outcome, ZCOPY_CACHE_READ);
    EXPECT_EQ(calls, 0);
    options.cache_folder = "";
    EXPECT_EQ(load(expected).outcome, ZCOPY_CACHE_UNUSED);
    EXPECT_EQ(calls, 2);
  }
  const Weights weights(workspace, model, options);
  EXPECT_TRUE(weights["w1"].is_prepared);
  EXPECT_FALSE(weights["norm"].is_prepared);
  EXPECT_THAT(weights.placement().reason, HasSubstr("ask for the cache"));
}

TEST_P(Preparing, ProgressGoesFromNoneToAllAndCanStopTheLoad) {
  model = save("long", safetensors(stored(0, 3 << 20), 8));
  for (const std::string& cache_folder : {cache, std::string()}) {
    options.cache_folder = cache_folder;
    options.progress = [](std::string_view stage, uint64_t done, uint64_t /*all*/) {
      if (stage == "preparing" && done > 0) throw std::out_of_range("enough");
    };
    EXPECT_THROW(Weights(workspace, model, options), std::out_of_range);
    EXPECT_THAT(entries(), ::testing::SizeIs(cache_folder.empty() ? 1 : 0));

    std::vector<double> shares;
    options.progress = [&](std::string_view stage, uint64_t done, uint64_t all) {
      if (stage == "preparing")
        shares.push_back(static_cast<double>(done) / static_cast<double>(all));
    };
    load(reversed(stored(0, 3 << 20)));
    ASSERT_GE(shares.size(), 3U);
    EXPECT_TRUE(std::ranges::is_sorted(shares));
    EXPECT_EQ(shares.front(), 0);
    EXPECT_EQ(shares.back(), 1);
  }
}

TEST_F(Cache, KernelThatFailsLeavesNoEntry) {
  options.prepare_on_host = nullptr;
  options.prepare_on_device = [&](auto&&...) {
    cl::UserEvent failed(tools::context_of(workspace));
    failed.setStatus(CL_OUT_OF_RESOURCES);
    return Event(std::exchange(failed(), nullptr));
  };
  EXPECT_FAILS(Weights(workspace, model, options), ZCOPY_ERROR_COMMAND_FAILED,
               "CL_OUT_OF_RESOURCES");
  EXPECT_THAT(entries(), ::testing::IsEmpty());
}

TEST_F(Cache, WithNoFunctionItAlignsTheFile) {
  const std::string before = read_file(model);
  options = {};
  options.cache_folder = cache;
  options.require_in_place = shares_files();
  EXPECT_EQ(load(stored()).outcome, ZCOPY_CACHE_WRITTEN);
  EXPECT_EQ(load(stored()).outcome, ZCOPY_CACHE_READ);
  EXPECT_EQ(read_file(model), before);
}

TEST_F(Cache, LongAlignedTensorsStayInTheModelsFile) {
  const Tensors tensors{{"long", pattern(4 << 20, 1)}, {"w", pattern(100, 2)}};
  model = save("aligned", safetensors(tensors));
  EXPECT_EQ(load(reversed(tensors)).outcome, ZCOPY_CACHE_WRITTEN);
  EXPECT_LT(fs::file_size(entries().at(0)), 1U << 20);

  options = {};
  options.cache_folder = folder + "/not made";
  EXPECT_EQ(Weights(workspace, model, options).cache().outcome, ZCOPY_CACHE_UNUSED);
  EXPECT_FALSE(fs::exists(options.cache_folder));
}

TEST_F(Cache, ModelThatChangesAtOnceAndKeepsItsTimeGivesItsNewBytes) {
  load();
  for (unsigned seed = 1; seed < 4; ++seed) {
    overwrite(model, safetensors(stored(seed), 8));
    EXPECT_THAT(load(reversed(stored(seed))).reason, HasSubstr("the model has changed"));
  }
  EXPECT_EQ(entries().size(), 1U);
}

TEST_F(Cache, ModelThatChangesWhileItIsPreparedIsNotKept) {
  const auto prepare = options.prepare_on_host;
  options.prepare_on_host = [&](const StoredTensor& tensor, const void* from, void* to,
                                size_t bytes) {
    if (calls == 1) save("model", safetensors(stored(1), 8));
    prepare(tensor, from, to, bytes);
  };
  EXPECT_THAT(Weights(workspace, model, options).cache().reason, HasSubstr("changed while"));
  EXPECT_THAT(entries(), ::testing::IsEmpty());
}

TEST_F(Cache, OtherKeyOrSizeHasItsOwnEntry) {
  load();
  options.layout_key = "reversed 2";
  EXPECT_EQ(load().outcome, ZCOPY_CACHE_WRITTEN);
  options.prepared_bytes = [](const StoredTensor& tensor) {
    return tensor.name == "w1" ? tensor.stored_bytes + kTail : 0;
  };
  Tensors expected = reversed(stored());
  expected["w2"] = stored()["w2"];
  EXPECT_EQ(load(expected).outcome, ZCOPY_CACHE_WRITTEN);
  EXPECT_EQ(entries().size(), 3U);
}

TEST_F(Cache, MappingIsKnownByAllItsBytes) {
  std::string file = safetensors(stored());
  Tensors expected = reversed(stored());
  const auto load_mapping = [&] {
    const Weights weights(workspace, std::vector{zcopy_weights_file{-1, file.data(), file.size()}},
                          options);
    expect_tensors(weights, expected);
    return weights.cache().outcome;
  };
  EXPECT_EQ(load_mapping(), ZCOPY_CACHE_WRITTEN);
  EXPECT_EQ(load_mapping(), ZCOPY_CACHE_READ);
  ++file.back();
  ++expected["w2"].front();
  EXPECT_EQ(load_mapping(), ZCOPY_CACHE_WRITTEN);
}

TEST_F(Cache, MappingThatChangesWhileItIsPreparedIsNotKept) {
  std::string file = safetensors(stored());
  options.prepare_on_host = [&](auto&&...) { file.back() = 'x'; };
  const std::vector files{zcopy_weights_file{-1, file.data(), file.size()}};
  EXPECT_THAT(Weights(workspace, files, options).cache().reason, HasSubstr("changed while"));
  EXPECT_THAT(entries(), ::testing::IsEmpty());
}

TEST_F(Cache, DamagedEntryIsNeverUsed) {
  load();
  const fs::path entry = entries().at(0);
  const std::string whole = read_file(entry);
  const auto flipped = [&](size_t at) {
    std::string bytes = whole;
    bytes.at(at) ^= 3;
    return bytes;
  };
  const size_t version = whole.find("zcopy.cache.version") + 19 + 4;
  const size_t offset_of_w2 = whole.find(text("w2")) + 10 + 16;
  for (const std::string& damaged :
       {flipped(0), flipped(version), flipped(offset_of_w2), flipped(whole.size() - 2000),
        whole.substr(0, whole.size() - 1), whole + "x", std::string()}) {
    overwrite(entry, damaged);
    const CacheUse use = load();
    EXPECT_EQ(use.outcome, ZCOPY_CACHE_REWRITTEN);
    EXPECT_THAT(use.reason, HasSubstr("damaged"));
    EXPECT_TRUE(read_file(entry) == whole);
  }
}

TEST_F(Cache, EntryThatWasOnlyTouchedIsCheckedAndKept) {
  load();
  overwrite(entries().at(0), read_file(entries().at(0)));
  EXPECT_EQ(load().outcome, ZCOPY_CACHE_READ);
}

TEST_F(Cache, FolderThatCannotBeUsedOnlyCostsTheCache) {
  options.cache_folder = model + "/under a file";
  const CacheUse use = load();
  EXPECT_EQ(use.outcome, ZCOPY_CACHE_FAILED);
  EXPECT_THAT(use.reason, HasSubstr("choose a folder"));
  EXPECT_THAT(Weights(workspace, model, options).placement().reason, HasSubstr("mend the cache"));
}

TEST_F(Cache, LimitRemovesTheLeastRecentlyUsedAndNoOtherFile) {
  const auto load_key = [&](const char* key) {
    options.layout_key = key;
    const zcopy_cache_outcome outcome = load().outcome;
    // Some systems keep times only to the second.
    for (const fs::directory_entry& file : fs::directory_iterator(cache))
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(10));
    return outcome;
  };
  load_key("a");
  options.cache_limit = 2 * fs::file_size(entries().at(0));
  const fs::path notes = save("a/cache/notes.prepared", std::string(100'000, 'x'));
  load_key("b");
  EXPECT_EQ(load_key("a"), ZCOPY_CACHE_READ);
  load_key("c");
  EXPECT_EQ(load_key("a"), ZCOPY_CACHE_READ);
  EXPECT_EQ(load_key("b"), ZCOPY_CACHE_WRITTEN);
  EXPECT_TRUE(fs::exists(notes));

  options.cache_limit = 1000;
  options.layout_key = "d";
  EXPECT_THAT(load().reason, HasSubstr("raise cache_limit"));
  EXPECT_EQ(entries().size(), 3U);
}

TEST_F(Cache, LoadThatFailsRemovesNoOtherEntry) {
  load();
  options.cache_limit = fs::file_size(entries().at(0)) + 1000;
  options.layout_key = "another";
  options.prepare_on_host = [](auto&&...) { throw std::out_of_range("no"); };
  EXPECT_THROW(Weights(workspace, model, options), std::out_of_range);
  EXPECT_EQ(entries().size(), 1U);
}

TEST_F(Cache, ProgramsLocaleChangesNothing) {
  struct Grouping : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  load();
  const std::locale before = std::locale::global(std::locale(std::locale(), new Grouping));
  const zcopy_cache_outcome outcome = Weights(workspace, model, options).cache().outcome;
  std::locale::global(before);
  EXPECT_EQ(outcome, ZCOPY_CACHE_READ);
}

TEST_F(Cache, CallbacksStatusIsNeverTakenForAFailureOfTheCache) {
  zcopy_weights_options asked = ZCOPY_WEIGHTS_OPTIONS_INIT;
  asked.cache_folder = cache.c_str();
  asked.force_staging = 1;
  for (zcopy_status status : {ZCOPY_ERROR_FILE, ZCOPY_ERROR_NOT_IN_PLACE}) {
    zcopy_status once = status;
    asked.user_data = &once;
    asked.progress = [](const char* stage, uint64_t, uint64_t, void* given) {
      if (std::string_view(stage) != "copying") return ZCOPY_OK;
      return zcopy_fail(std::exchange(*static_cast<zcopy_status*>(given), ZCOPY_OK), "mine");
    };
    zcopy_weights* weights = nullptr;
    EXPECT_EQ(zcopy_weights_open(workspace.get(), model.c_str(), &asked, &weights), status);
    EXPECT_THAT(zcopy_last_error(), HasSubstr("mine"));
  }
}

// A driver may share the caller's memory, and not the cache's file.
TEST_F(Cache, NoByteOfAMappingIsCopiedTwice) {
  const std::string file = safetensors({{"long", pattern(5 << 20, 1)}}, 8);
  const HostVector<char> mapping(file.begin(), file.end());
  options = {};
  options.cache_folder = cache;
  const Weights weights(workspace, std::vector{zcopy_weights_file{-1, mapping.data(), file.size()}},
                        options);
  EXPECT_THAT(weights.placement().reason, ::testing::AnyOf(::testing::StartsWith("5242880 bytes"),
                                                           ::testing::StartsWith("kernels read")));
}

TEST_F(Cache, WeightsOutliveTheirEntry) {
  const Weights weights(workspace, model, options);
  options.layout_key = "another";
  options.cache_limit = fs::file_size(entries().at(0));
  load();
  expect_tensors(weights, reversed(stored()));
}

}  // namespace
}  // namespace zcopy::test::cache_test
