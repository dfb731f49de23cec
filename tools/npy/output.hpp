// An array that is written to a .npy file. It is built under a temporary name beside the file, and
// takes the file's place only when it is whole.
#pragma once

#include <filesystem>

#include "npy/header.hpp"
#include "npy/mapping.hpp"

namespace zcopy::npy {

class Output {
 public:
  Output(const std::filesystem::path& path, Header header);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  // The file's own pages, which start as zeros.
  char* data() const { return file_.get() + header_.data_offset; }
  const char* temporary_path() const { return temporary_.c_str(); }

  // Puts the data on the disk. Do this for every output before committing any.
  void sync() const;
  void commit();

 private:
  void create();

  std::filesystem::path path_;
  Header header_;
  std::string temporary_;
  Mapping file_;
};

}  // namespace zcopy::npy
