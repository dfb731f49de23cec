// zcopy/workspace.h for C++.
#ifndef ZCOPY_CPP_WORKSPACE_HPP
#define ZCOPY_CPP_WORKSPACE_HPP

#include <zcopy/cpp/base.hpp>

namespace zcopy {

// The C options, already initialised.
struct WorkspaceOptions : zcopy_workspace_options {
  WorkspaceOptions() : zcopy_workspace_options ZCOPY_WORKSPACE_OPTIONS_INIT {}
};

inline std::vector<cl_device_id> devices() {
  std::vector<cl_device_id> list(detail::result_of<size_t>(zcopy_device_list, 0, nullptr));
  list.resize(detail::result_of<size_t>(zcopy_device_list, list.size(), list.data()));
  return list;
}

// Every route that this version of the library knows.
inline std::vector<zcopy_route> all_routes() {
  for (std::vector<zcopy_route> list;;) {
    const auto route = static_cast<zcopy_route>(list.size() + 1);
    if (std::string(zcopy_route_name(route)) == "unknown") return list;
    list.push_back(route);
  }
}

inline cl_device_id select_device(const char* selector = nullptr) {
  return detail::result_of<cl_device_id>(zcopy_device_select, selector);
}

class Workspace : public detail::Owner<zcopy_workspace, zcopy_workspace_release> {
 public:
  Workspace() : Workspace(WorkspaceOptions()) {}
  explicit Workspace(const zcopy_workspace_options& options)
      : Owner(detail::result_of<zcopy_workspace*>(zcopy_workspace_create, &options)) {}
  explicit Workspace(zcopy_workspace* owned) noexcept : Owner(owned) {}

  static Workspace adopt(cl_command_queue queue,
                         const zcopy_workspace_options& options = WorkspaceOptions()) {
    return Workspace(detail::result_of<zcopy_workspace*>(zcopy_workspace_adopt, queue, &options));
  }

  cl_context context() const noexcept { return zcopy_workspace_context(get()); }
  cl_device_id device() const noexcept { return zcopy_workspace_device(get()); }
  cl_command_queue queue() const noexcept { return zcopy_workspace_queue(get()); }
  const char* device_name() const noexcept { return zcopy_workspace_device_name(get()); }

  bool has_route(zcopy_route route) const noexcept {
    return zcopy_workspace_has_route(get(), route) != 0;
  }

  zcopy_counters counters() const {
    zcopy_counters counters = ZCOPY_COUNTERS_INIT;
    check(zcopy_workspace_counters(get(), &counters));
    return counters;
  }

  // All that zcopy knows, in force or not.
  std::vector<zcopy_quirk> quirks() const {
    for (std::vector<zcopy_quirk> list;;) {
      zcopy_quirk quirk = ZCOPY_QUIRK_INIT;
      check(zcopy_query_quirk(get(), list.size(), &quirk));
      if (quirk.name == nullptr) return list;
      list.push_back(quirk);
    }
  }
};

}  // namespace zcopy

#endif
