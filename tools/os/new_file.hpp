// A file that is built under a temporary name beside its place, and takes that place only when it
// is whole.
#pragma once

#include "common/text.hpp"
#include "os/os.hpp"

namespace zcopy::os {

class NewFile {
 public:
  NewFile(const std::filesystem::path& path, size_t bytes) {
    try {
      path_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
      mapping_ = create_beside(path_, bytes, temporary_);
    } catch (const std::runtime_error& error) {
      discard();
      tools::refuse(path.string(), ": ", error.what());
    }
  }
  NewFile(const NewFile&) = delete;
  ~NewFile() { discard(); }

  // The file's own pages, which start as zeros.
  char* data() const { return mapping_.get(); }
  const char* temporary_path() const { return temporary_.c_str(); }

  // Puts the data on the disk. Do this for every file before committing any.
  void sync() const {
    try {
      write_to_disk(mapping_);
    } catch (const std::runtime_error& error) {
      tools::refuse(path_.string(), ": ", error.what());
    }
  }
  void commit() {
    mapping_.reset();
    std::filesystem::rename(temporary_, path_);
    temporary_.clear();
  }

 private:
  void discard() {
    mapping_.reset();
    std::error_code ignored;
    if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
  }

  std::filesystem::path path_;
  std::string temporary_;
  Mapping mapping_;
};

}  // namespace zcopy::os
