// zcopy/pipeline.h for C++.
#ifndef ZCOPY_CPP_PIPELINE_HPP
#define ZCOPY_CPP_PIPELINE_HPP

#include <exception>
#include <zcopy/cpp/buffer.hpp>

namespace zcopy {

// The C options, already initialised.
struct PipelineOptions : zcopy_pipeline_options {
  PipelineOptions() : zcopy_pipeline_options ZCOPY_PIPELINE_OPTIONS_INIT {}
};

// The arrays of a run, whose items are of type T.
template <class T>
zcopy_pipeline_array input(const T* items) {
  return {items, nullptr, sizeof(T), ZCOPY_READ};
}
template <class T>
zcopy_pipeline_array output(T* items) {
  return {items, nullptr, sizeof(T), ZCOPY_OVERWRITE};
}
template <class T>
zcopy_pipeline_array input(const Buffer& buffer) {
  return {nullptr, buffer.get(), sizeof(T), ZCOPY_READ};
}
template <class T>
zcopy_pipeline_array output(const Buffer& buffer) {
  return {nullptr, buffer.get(), sizeof(T), ZCOPY_OVERWRITE};
}

class Pipeline : public detail::Owner<zcopy_pipeline, zcopy_pipeline_release> {
 public:
  explicit Pipeline(const Workspace& workspace,
                    const zcopy_pipeline_options& options = PipelineOptions())
      : Owner(
            detail::result_of<zcopy_pipeline*>(zcopy_pipeline_create, workspace.get(), &options)) {}

  // Calls `enqueue(chunk)` for each chunk. What it throws stops the run, and is thrown on.
  template <class Enqueue>
  void run(const std::vector<zcopy_pipeline_array>& arrays, size_t items, Enqueue enqueue) {
    std::pair<Enqueue*, std::exception_ptr> call(&enqueue, nullptr);
    const auto callback = [](const zcopy_chunk* chunk, void* data) {
      auto& [function, thrown] = *static_cast<decltype(call)*>(data);
      try {
        (*function)(*chunk);
        return ZCOPY_OK;
      } catch (...) {
        thrown = std::current_exception();
        return detail::fail_with_current_exception();
      }
    };
    const zcopy_status status =
        zcopy_pipeline_run(get(), arrays.data(), arrays.size(), items, callback, &call);
    if (call.second) std::rethrow_exception(call.second);
    check(status);
  }
};

}  // namespace zcopy

#endif
