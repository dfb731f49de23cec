// zcopy/weights.h for C++. Link zcopy::weights.
#ifndef ZCOPY_WEIGHTS_HPP
#define ZCOPY_WEIGHTS_HPP

#include <zcopy/weights.h>

#include <exception>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <zcopy/zcopy.hpp>

namespace zcopy {

struct StoredTensor {
  std::string name;
  // As NumPy and TVM name it, such as "float32" or "bfloat16", or GGUF's, such as "q4_k".
  std::string type;
  std::vector<int64_t> shape;  // Row-major, which is the reverse of GGUF's order.
  uint64_t stored_bytes = 0;
};

struct WeightPiece {
  Buffer buffer;
  cl_mem mem = nullptr;  // The same bytes, at `offset` in a cl_mem that tensors share.
  size_t offset = 0;
  uint64_t first_byte = 0;  // Where the piece starts in its tensor.
};

struct Weight : StoredTensor {
  bool is_prepared = false;
  // For kernels to read. It has a cl_mem unless it is empty. These three are null for a tensor in
  // several pieces.
  Buffer buffer;
  cl_mem mem = nullptr;
  size_t offset = 0;
  std::vector<WeightPiece> pieces;  // One, unless allow_pieces is set.
};

// zcopy_weights_options has the details. What a function throws stops the load, and is thrown on.
struct WeightsOptions {
  size_t kernel_alignment = 0;
  bool require_in_place = false;
  bool force_staging = false;
  bool allow_pieces = false;

  bool use_cache = false;
  std::string cache_folder;
  uint64_t cache_limit = 0;

  std::string layout_key;
  std::function<uint64_t(const StoredTensor& tensor)> prepared_bytes;
  std::function<void(const StoredTensor& tensor, const void* from, void* to, size_t to_bytes)>
      prepare_on_host;
  // It returns the event of its last kernel, or an empty one.
  std::function<Event(const StoredTensor& tensor, cl_mem from, cl_mem to, size_t to_bytes)>
      prepare_on_device;
  std::function<void*(size_t bytes)> allocate_on_host;

  std::function<void(const char* stage, uint64_t done_bytes, uint64_t all_bytes)> progress;
};

// For WeightsOptions::progress.
inline void progress_bar(const char* stage, uint64_t done_bytes, uint64_t all_bytes) {
  zcopy_progress_bar(stage, done_bytes, all_bytes, nullptr);
}

struct CacheUse {
  zcopy_cache_outcome outcome;
  std::string reason;
};

namespace detail {

inline StoredTensor stored_tensor(const zcopy_stored_tensor& tensor) {
  return {{tensor.name, tensor.name_bytes},
          tensor.type,
          {tensor.shape, tensor.shape + tensor.axes},
          tensor.bytes};
}

// Carries the options' functions across the C API, and their exceptions back.
class WeightsCallbacks {
 public:
  explicit WeightsCallbacks(const WeightsOptions& options) : options_(options) {}

  zcopy_weights_options c_options() {
    zcopy_weights_options made = ZCOPY_WEIGHTS_OPTIONS_INIT;
    made.kernel_alignment = options_.kernel_alignment;
    made.require_in_place = options_.require_in_place ? 1 : 0;
    made.force_staging = options_.force_staging ? 1 : 0;
    made.allow_pieces = options_.allow_pieces ? 1 : 0;
    made.use_cache = options_.use_cache ? 1 : 0;
    if (!options_.cache_folder.empty()) made.cache_folder = options_.cache_folder.c_str();
    made.cache_limit = options_.cache_limit;
    if (options_.layout_key.find('\0') != std::string::npos)
      throw Error(ZCOPY_ERROR_INVALID_ARGUMENT, "layout_key has a zero byte; give it as text");
    made.layout_key = options_.layout_key.c_str();
    if (options_.prepared_bytes) made.prepared_bytes = prepared_bytes;
    if (options_.prepare_on_host) made.prepare_on_host = prepare_on_host;
    if (options_.prepare_on_device) made.prepare_on_device = prepare_on_device;
    if (options_.allocate_on_host) made.allocate_on_host = allocate_on_host;
    if (options_.progress) made.progress = progress;
    made.user_data = this;
    return made;
  }

  void check(zcopy_status status) const {
    if (status != ZCOPY_OK && thrown_) std::rethrow_exception(thrown_);
    zcopy::check(status);
  }

 private:
  template <class Call>
  static zcopy_status guarded(void* user_data, Call call) noexcept {
    auto& self = *static_cast<WeightsCallbacks*>(user_data);
    try {
      call(self.options_);
      return ZCOPY_OK;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return zcopy_fail(ZCOPY_ERROR_COMMAND_FAILED, "the callback threw an exception");
    }
  }

  static zcopy_status prepared_bytes(const zcopy_stored_tensor* tensor, uint64_t* out, void* self) {
    return guarded(self,
                   [&](auto& options) { *out = options.prepared_bytes(stored_tensor(*tensor)); });
  }
  static zcopy_status prepare_on_host(const zcopy_stored_tensor* tensor, const void* from, void* to,
                                      size_t bytes, void* self) {
    return guarded(self, [&](auto& options) {
      options.prepare_on_host(stored_tensor(*tensor), from, to, bytes);
    });
  }
  static zcopy_status prepare_on_device(const zcopy_stored_tensor* tensor, cl_mem from, cl_mem to,
                                        size_t bytes, cl_event* out, void* self) {
    return guarded(self, [&](auto& options) {
      *out = options.prepare_on_device(stored_tensor(*tensor), from, to, bytes).detach();
    });
  }
  static void* allocate_on_host(size_t bytes, void* self) {
    void* block = nullptr;
    ignore(guarded(self, [&](auto& options) { block = options.allocate_on_host(bytes); }));
    return block;
  }
  static zcopy_status progress(const char* stage, uint64_t done, uint64_t all, void* self) {
    return guarded(self, [&](auto& options) { options.progress(stage, done, all); });
  }

  const WeightsOptions& options_;
  std::exception_ptr thrown_;
};

}  // namespace detail

// The tensors of a model, as zcopy_weights_open and zcopy_weights_open_files give them.
//
// Copies of this object share the tensors. Any number of threads may use it.
class Weights {
 public:
  // As a template, it is not ambiguous for options of {}.
  template <class = void>
  Weights(const Workspace& workspace, const std::string& path,
          const WeightsOptions& options = WeightsOptions())
      : state_(open(options, zcopy_weights_open, workspace.get(), path.c_str())) {}
  Weights(const Workspace& workspace, const std::vector<zcopy_weights_file>& files,
          const WeightsOptions& options = WeightsOptions())
      : state_(
            open(options, zcopy_weights_open_files, workspace.get(), files.data(), files.size())) {}
  // Of a buffer's options, kernel_alignment, require_in_place and force_staging apply.
  Weights(const Workspace& workspace, const std::string& path, const zcopy_buffer_options& options)
      : Weights(workspace, path, options_from(options)) {}

  // In the order of the files.
  const Weight* begin() const noexcept { return state_->tensors.data(); }
  const Weight* end() const noexcept { return begin() + size(); }
  size_t size() const noexcept { return state_->tensors.size(); }

  // For a name that the model lacks, the first gives null and the second throws.
  const Weight* find(const std::string& name) const {
    const auto found = state_->by_name.find(name);
    return found != state_->by_name.end() ? found->second : nullptr;
  }
  const Weight& operator[](const std::string& name) const {
    if (const Weight* found = find(name)) return *found;
    throw Error(ZCOPY_ERROR_UNKNOWN_NAME,
                "the model has no tensor '" + name + "'; " +
                    (size() > 0 ? "its names are like '" + begin()->name + "'" : "it has none"));
  }

  // In place only if every tensor is. Otherwise the reason says how much was copied, and the cure.
  const Placement& placement() const noexcept { return state_->placement; }
  const CacheUse& cache() const noexcept { return state_->cache; }

  const zcopy_weights* get() const noexcept { return state_->handle.get(); }

 private:
  struct State {
    State() = default;
    State(const State&) = delete;
    // The buffers are the handle's.
    ~State() {
      for (Weight& tensor : tensors) {
        tensor.buffer.detach();
        for (WeightPiece& piece : tensor.pieces) piece.buffer.detach();
      }
    }

    std::unique_ptr<zcopy_weights, void (*)(zcopy_weights*)> handle{nullptr, zcopy_weights_release};
    std::vector<Weight> tensors;
    // zcopy_weights_find cannot find a name that has a zero byte.
    std::unordered_map<std::string_view, const Weight*> by_name;
    Placement placement{};
    CacheUse cache{};
  };

  static WeightsOptions options_from(const zcopy_buffer_options& given) {
    WeightsOptions options;
    options.kernel_alignment = given.kernel_alignment;
    options.require_in_place = given.require_in_place != 0;
    options.force_staging = given.force_staging != 0;
    return options;
  }

  // Nothing throws while it has a borrowed buffer that the state does not know of.
  static void fill(Weight& tensor, const zcopy_weight& given) {
    static_cast<StoredTensor&>(tensor) = detail::stored_tensor(given.stored);
    tensor.is_prepared = given.is_prepared != 0;
    tensor.pieces.reserve(given.piece_count);
    for (size_t i = 0; i < given.piece_count; ++i) {
      const zcopy_weight_piece& piece = given.pieces[i];
      tensor.pieces.push_back({Buffer(piece.buffer), piece.mem, piece.offset, piece.first_byte});
    }
    if (given.piece_count > 1) return;
    tensor.buffer = Buffer(given.pieces->buffer);
    tensor.mem = given.pieces->mem;
    tensor.offset = given.pieces->offset;
  }

  template <class Open, class... Arguments>
  static std::shared_ptr<const State> open(const WeightsOptions& options, Open c_open,
                                           Arguments... arguments) {
    auto state = std::make_shared<State>();
    detail::WeightsCallbacks callbacks(options);
    const zcopy_weights_options c_options = callbacks.c_options();
    zcopy_weights* handle = nullptr;
    callbacks.check(c_open(arguments..., &c_options, &handle));
    state->handle.reset(handle);

    const zcopy_weights_report& report = *zcopy_weights_get_report(handle);
    state->placement = {report.placement, report.placement_reason};
    state->cache = {report.cache, report.cache_reason};
    state->tensors.resize(report.tensor_count);
    for (size_t i = 0; i < report.tensor_count; ++i) {
      Weight& tensor = state->tensors[i];
      fill(tensor, *zcopy_weights_at(handle, i));
      state->by_name.emplace(tensor.name, &tensor);
    }
    return state;
  }

  std::shared_ptr<const State> state_;
};

}  // namespace zcopy

#endif
