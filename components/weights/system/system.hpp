// What the weights need of the operating system. Failures throw std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace zcopy::weights {

// Paths are UTF-8 on every system.
inline std::filesystem::path path_of(const std::string& text) {
  return std::u8string(text.begin(), text.end());
}
inline std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

// Which file this is, and when it last changed. The times are in the system's own units.
struct Stamp {
  uint64_t device = 0;
  uint64_t number = 0;
  uint64_t size = 0;
  int64_t written = 0;  // Programs can set this one.
  int64_t changed = 0;

  bool operator==(const Stamp&) const = default;
};

// A regular file. No child process inherits it.
class File {
 public:
  static File open(const std::filesystem::path& path);
  static File duplicate(int fd);
  // These two make a new file that only this user may read. The second is empty where a file cannot
  // start without a name.
  static File create(const std::filesystem::path& path);
  static std::optional<File> create_unnamed(const std::filesystem::path& folder);

  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~File();

  int descriptor() const { return fd_; }
  Stamp stamp() const;
  // Whether every write that has not ended when settle() returns changes the stamp.
  bool stamp_shows_writes() const;
  void settle() const;
  // False if it belongs to another user than this one or the administrator.
  bool has_trusted_owner() const;

  // Fails unless it reads them all.
  void read(uint64_t position, std::span<char> to) const;

  // For a new file, before the first write.
  void reserve(uint64_t bytes) const;
  void write(uint64_t position, std::span<const char> from) const;
  void write_to_disk() const;
  // For a file without a name. If another takes that name at the same moment, it keeps it.
  void take_name(const std::filesystem::path& path) const;

 private:
  explicit File(int fd) : fd_(fd) {}

  int fd_;
};

// The user's folder for caches. Empty if the environment names none.
std::filesystem::path user_cache_folder();

bool errors_go_to_terminal();

}  // namespace zcopy::weights
