// A file that is built under a temporary name beside its place, and takes that place only when it
// is whole.
//
// If the place is a link, the link is replaced and its target keeps its bytes. The target may have
// other users, and a cache such as Hugging Face's names it by its hash.
#pragma once

#include <iostream>

#include "common/text.hpp"
#include "os/os.hpp"

namespace zcopy::os {

class NewFile {
 public:
  NewFile(const std::filesystem::path& path, size_t bytes) {
    try {
      path_ = place_of(path);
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
    const bool was_link = std::filesystem::is_symlink(path_);
    std::filesystem::rename(temporary_, path_);
    temporary_.clear();
    if (was_link) {
      std::cerr << "zcopy: " << tools::printable(path_.string())
                << " was a link, and is now a file of its own; the link's target is unchanged\n";
    }
  }

 private:
  static std::filesystem::path place_of(const std::filesystem::path& path) {
    const std::filesystem::path whole = std::filesystem::absolute(path);
    // A link such as /dev/stdout is the system's, and must stay.
    if (names_open_stream(whole)) return std::filesystem::weakly_canonical(whole);
    return std::filesystem::weakly_canonical(whole.parent_path()) / whole.filename();
  }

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
