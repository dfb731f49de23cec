// A file that is being built, and that goes with the process unless it has been given its place.
// Use it through NewFile, which names the path in errors.
#pragma once

#include <filesystem>
#include <memory>

namespace zcopy::os {

class Draft {
 public:
  // It holds zeros, with room reserved. On Linux it has the owner, group and rights of the file
  // that it is to replace.
  Draft(const std::filesystem::path& place, size_t bytes);
  Draft(const Draft&) = delete;
  ~Draft();

  char* data() const;
  void write_to_disk() const;
  // The data is no longer mapped afterwards.
  void take_place();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace zcopy::os
