// The cache's folder. An entry is zcopy-HASH.prepared, and beside it is zcopy-HASH.checked.
// That note holds the stamp which the entry had when its checksum was last found right, and the
// note's own time is the entry's last use. Other files in the folder are never touched.
//
// Any number of processes may use the folder at once, with no lock: an entry appears whole, is
// never written again, and stays usable for whoever has it open. Failures throw std::system_error.
#pragma once

#include <vector>

#include "weights/system/system.hpp"

namespace zcopy::weights {

inline constexpr uint64_t kDefaultCacheLimit = uint64_t{32} << 30;

// A file that is to appear whole or not at all. It has no name until then, where the system allows.
class Draft {
 public:
  Draft(std::filesystem::path place, uint64_t bytes);
  Draft(const Draft&) = delete;
  ~Draft();

  const File& file() const { return *file_; }
  File commit();

 private:
  void discard();

  std::filesystem::path place_;
  std::filesystem::path temporary_;
  std::optional<File> file_;
};

class CacheFolder {
 public:
  struct Entry {
    std::filesystem::path path;
    uint64_t bytes;
    std::filesystem::file_time_type last_use;
  };

  // Null means the default one.
  explicit CacheFolder(const char* chosen);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path path_of_entry(const std::string& name) const;

  // The least recently used comes first.
  std::vector<Entry> entries() const;
  // Removes entries until the others have no more than that, and what killed processes left.
  void trim_to(uint64_t bytes) const;
  // Removes all of zcopy's files.
  void clear() const;

  // These never fail: with no note, an entry is only checked again.
  static bool is_noted(const std::filesystem::path& entry, const File& file);
  static void note(const std::filesystem::path& entry, const Stamp& stamp);
  static void mark_used(const std::filesystem::path& entry);
  static bool remove(const std::filesystem::path& entry);

 private:
  std::vector<std::filesystem::path> own_files() const;

  std::filesystem::path path_;
};

}  // namespace zcopy::weights
