// An array that is written to a new .npy file.
#pragma once

#include "npy/header.hpp"
#include "os/new_file.hpp"

namespace zcopy::npy {

class Output : public os::NewFile {
 public:
  Output(const std::filesystem::path& path, const Header& header)
      : Output(path, format_header(header), header.data_bytes()) {}

  char* elements() const { return data() + offset_; }

 private:
  Output(const std::filesystem::path& path, const std::string& prefix, size_t bytes)
      : NewFile(path, prefix.size() + bytes), offset_(prefix.size()) {
    prefix.copy(data(), prefix.size());
  }

  size_t offset_;
};

}  // namespace zcopy::npy
