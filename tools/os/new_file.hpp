// A file that takes its place only when it is whole. Until then, nothing of it outlives the
// process.
//
// If the place is a link, the link is replaced and its target keeps its bytes. The target may have
// other users, and a cache such as Hugging Face's names it by its hash.
#pragma once

#include <iostream>
#include <optional>

#include "common/text.hpp"
#include "os/draft.hpp"
#include "os/os.hpp"

namespace zcopy::os {

class NewFile {
 public:
  NewFile(const std::filesystem::path& path, size_t bytes) : path_(path) {
    naming_the_path([&] { draft_.emplace(place_of(path), bytes); });
  }

  // The file's own pages, which start as zeros.
  char* data() const { return draft_->data(); }

  // Puts the data on the disk. Do this for every file before committing any.
  void sync() const {
    naming_the_path([&] { draft_->write_to_disk(); });
  }
  void commit() {
    const bool was_link = std::filesystem::is_symlink(place_of(path_));
    naming_the_path([&] { draft_->take_place(); });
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

  template <class Step>
  void naming_the_path(const Step& step) const {
    try {
      step();
    } catch (const std::runtime_error& error) {
      tools::refuse(path_.string(), ": ", error.what());
    }
  }

  std::filesystem::path path_;
  std::optional<Draft> draft_;
};

}  // namespace zcopy::os
