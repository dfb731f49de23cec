// The entry points of zcopy/weights.h.
#include <unordered_map>

#include "weights/load.hpp"

struct zcopy_weights {
  zcopy_weights(const zcopy::weights::Request& request, zcopy::weights::Model& model);

  std::vector<zcopy::weights::Entry> entries;
  zcopy::weights::Loaded loaded;
  std::vector<zcopy::Buffer> empty_buffers;

  // What the caller sees. It all points into the above.
  std::vector<zcopy_weight_piece> pieces;
  std::vector<zcopy_weight> tensors;
  std::unordered_map<std::string_view, const zcopy_weight*> by_name;
  zcopy_weights_report report{};
};

zcopy_weights::zcopy_weights(const zcopy::weights::Request& request, zcopy::weights::Model& model)
    : entries(model.tensors()), loaded(load(request, model)) {
  // With this much room, neither vector moves.
  pieces.reserve(loaded.pieces.size() + entries.size());
  tensors.reserve(entries.size());
  size_t next = 0;
  for (const zcopy::weights::Entry& entry : entries) {
    const size_t first = pieces.size();
    bool is_prepared = false;
    for (; next < loaded.pieces.size() && loaded.pieces[next].tensor == tensors.size(); ++next) {
      const auto& [view, shared, offset] = loaded.ranges.pieces[next];
      pieces.push_back({view.get(), shared, offset, view.size(), loaded.pieces[next].first_byte});
      is_prepared = loaded.pieces[next].is_prepared;
    }
    if (entry.bytes == 0) {
      empty_buffers.push_back(zcopy::Buffer::allocate(request.workspace, 0, ZCOPY_READ));
      pieces.push_back({empty_buffers.back().get(), nullptr, 0, 0, 0});
    }
    tensors.push_back(
        {described(entry), is_prepared ? 1 : 0, pieces.size() - first, &pieces[first]});
    by_name.emplace(entry.name, &tensors.back());
  }
  report = {tensors.size(), loaded.placement.placement, loaded.placement.reason.c_str(),
            loaded.cache.outcome, loaded.cache.reason.c_str()};
}

namespace zcopy::weights {
namespace {

void require_given(const void* pointer, const char* name) {
  if (pointer == nullptr) fail(ZCOPY_ERROR_NULL_POINTER, name, " is null; pass a valid one");
}

template <class OpenModel>
zcopy_status open_weights(zcopy_workspace* workspace, const zcopy_weights_options* options,
                          zcopy_weights** out, OpenModel open_model) noexcept {
  try {
    require_given(out, "the place for the result");
    *out = nullptr;
    require_given(workspace, "the workspace");
    // In a forked child this fails, where a call of the driver's would hang.
    zcopy_counters counters = ZCOPY_COUNTERS_INIT;
    check(zcopy_workspace_counters(workspace, &counters));
    const Request request(workspace, options);
    Model model = open_model();
    *out = new zcopy_weights(request, model);
    return ZCOPY_OK;
  } catch (const Error& error) {
    // The library's own failure is recorded already, with its OpenCL code.
    if (std::strcmp(error.what(), zcopy_last_error()) == 0) return error.status();
    return zcopy_fail(error.status(), error.what());
  } catch (const CallbackFailure& failure) {
    return zcopy_fail(failure.status, failure.message.c_str());
  } catch (const std::bad_alloc&) {
    return zcopy_fail(ZCOPY_ERROR_OUT_OF_MEMORY,
                      "there is no memory left to open the weights; free some, or raise its limit");
  } catch (const std::system_error& error) {
    return zcopy_fail(ZCOPY_ERROR_FILE, error.what());
  } catch (...) {
    return detail::fail_with_current_exception();
  }
}

}  // namespace
}  // namespace zcopy::weights

zcopy_status zcopy_weights_open(zcopy_workspace* workspace, const char* path,
                                const zcopy_weights_options* options, zcopy_weights** out_weights) {
  using namespace zcopy::weights;
  return open_weights(workspace, options, out_weights, [&] {
    require_given(path, "the path");
    return Model(path_of(path));
  });
}

zcopy_status zcopy_weights_open_files(zcopy_workspace* workspace, const zcopy_weights_file* files,
                                      size_t file_count, const zcopy_weights_options* options,
                                      zcopy_weights** out_weights) {
  using namespace zcopy::weights;
  return open_weights(workspace, options, out_weights, [&] {
    if (file_count == 0 || file_count > kMostFiles)
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, "there are ", file_count, " files; give 1 to ",
           kMostFiles);
    require_given(files, "the list of files");
    return Model(std::span(files, file_count));
  });
}

const zcopy_weights_report* zcopy_weights_get_report(const zcopy_weights* weights) {
  return weights != nullptr ? &weights->report : nullptr;
}

const zcopy_weight* zcopy_weights_at(const zcopy_weights* weights, size_t index) {
  if (weights == nullptr || index >= weights->tensors.size()) return nullptr;
  return &weights->tensors[index];
}

const zcopy_weight* zcopy_weights_find(const zcopy_weights* weights, const char* name) {
  if (weights == nullptr || name == nullptr) return nullptr;
  const auto found = weights->by_name.find(name);
  return found != weights->by_name.end() ? found->second : nullptr;
}

void zcopy_weights_release(zcopy_weights* weights) { delete weights; }
