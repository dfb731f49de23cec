// An array that is read from a .npy file. Nothing done to it reaches the file.
#pragma once

#include <filesystem>

#include "npy/header.hpp"
#include "os/os.hpp"

namespace zcopy::npy {

class Input {
 public:
  explicit Input(const std::filesystem::path& path);

  const Header& header() const { return header_; }

  // In C order and the host's byte order: the file's own pages, unless converted().
  char* data() const { return converted_ ? converted_.get() : file_.get() + header_.data_offset; }
  bool converted() const { return converted_ != nullptr; }

  // Lets a kernel write to private copies of the pages.
  void make_writable() const { os::allow_writes(file_); }

 private:
  void convert();

  os::Mapping file_;
  os::Mapping converted_;
  Header header_;
};

}  // namespace zcopy::npy
