#include "weights/cache/folder.hpp"

#include <algorithm>
#include <random>

#include "weights/cache/hash.hpp"

namespace zcopy::weights {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "zcopy-";
constexpr const char* kEntryEnding = ".prepared";
constexpr const char* kNoteEnding = ".checked";
constexpr const char* kDraftEnding = ".partial";
// A draft that is being written changes all the time.
constexpr std::chrono::minutes kAbandonedAfter{10};

bool is_own_file(const fs::path& path) {
  const std::string name = text_of(path.filename());
  const size_t dot = kPrefix.size() + Hash::kTextBytes;
  if (!name.starts_with(kPrefix) ||
      name.find_first_not_of("0123456789abcdef", kPrefix.size()) != dot)
    return false;
  const std::string ending = name.substr(dot);
  return ending == kEntryEnding || ending == kNoteEnding || ending.ends_with(kDraftEnding);
}

fs::path with_ending(fs::path path, const std::string& ending) {
  return path.replace_extension(ending);
}

// The earliest of all times if there is no such file.
fs::file_time_type time_of(const fs::path& path) {
  std::error_code ignored;
  return fs::last_write_time(path, ignored);
}

std::string hash_of(const Stamp& stamp) {
  Hash hash;
  hash.add(stamp);
  return hash.text();
}

}  // namespace

Draft::Draft(fs::path place, uint64_t bytes)
    : place_(std::move(place)), file_(File::create_unnamed(place_.parent_path())) {
  if (!file_) {
    temporary_ = with_ending(place_, concat('.', std::random_device()(), kDraftEnding));
    file_.emplace(File::create(temporary_));
  }
  try {
    file_->reserve(bytes);
  } catch (...) {
    discard();
    throw;
  }
}

Draft::~Draft() { discard(); }

void Draft::discard() {
  file_.reset();
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

File Draft::commit() {
  if (temporary_.empty()) {
    file_->take_name(place_);
  } else {
    fs::rename(temporary_, place_);
    temporary_.clear();
  }
  return std::move(*file_);
}

CacheFolder::CacheFolder(const char* chosen) {
  if (chosen != nullptr) {
    path_ = fs::absolute(path_of(chosen));
    return;
  }
  const fs::path caches = user_cache_folder();
  if (caches.empty()) {
    throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory),
                            "the environment names no folder for caches");
  }
  path_ = caches / "zcopy" / "weights";
}

fs::path CacheFolder::path_of_entry(const std::string& name) const {
  return path_ / concat(kPrefix, name, kEntryEnding);
}

std::vector<fs::path> CacheFolder::own_files() const {
  std::vector<fs::path> files;
  if (!fs::exists(path_)) return files;
  for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
    if (is_own_file(file.path())) files.push_back(file.path());
  }
  return files;
}

std::vector<CacheFolder::Entry> CacheFolder::entries() const {
  std::vector<Entry> found;
  for (const fs::path& path : own_files()) {
    if (path.extension() != kEntryEnding) continue;
    std::error_code gone;
    const uint64_t bytes = fs::file_size(path, gone);
    if (gone) continue;
    found.push_back(
        {path, bytes, std::max(time_of(path), time_of(with_ending(path, kNoteEnding)))});
  }
  std::ranges::sort(found, {}, &Entry::last_use);
  return found;
}

void CacheFolder::trim_to(uint64_t bytes) const {
  const std::vector<Entry> all = entries();
  uint64_t held = 0;
  for (const Entry& entry : all) held += entry.bytes;
  for (const Entry& entry : all) {
    if (held > bytes && remove(entry.path)) held -= entry.bytes;
  }

  std::error_code ignored;
  const auto long_ago = fs::file_time_type::clock::now() - kAbandonedAfter;
  for (const fs::path& path : own_files()) {
    const bool has_use = fs::exists(with_ending(path, kEntryEnding), ignored);
    if (!has_use && time_of(path) < long_ago) fs::remove(path, ignored);
  }
}

void CacheFolder::clear() const {
  for (const fs::path& path : own_files()) fs::remove(path);
}

bool CacheFolder::is_noted(const fs::path& entry, const File& file) {
  try {
    std::string noted(Hash::kTextBytes, '\0');
    File::open(with_ending(entry, kNoteEnding)).read(0, noted);
    return file.stamp_shows_writes() && noted == hash_of(file.stamp());
  } catch (const std::system_error&) {
    return false;
  }
}

void CacheFolder::note(const fs::path& entry, const Stamp& stamp) {
  try {
    Draft draft(with_ending(entry, kNoteEnding), Hash::kTextBytes);
    draft.file().write(0, hash_of(stamp));
    draft.commit();
  } catch (const std::system_error&) {
    return;
  }
}

void CacheFolder::mark_used(const fs::path& entry) {
  std::error_code ignored;
  fs::last_write_time(with_ending(entry, kNoteEnding), fs::file_time_type::clock::now(), ignored);
}

bool CacheFolder::remove(const fs::path& entry) {
  std::error_code error;
  fs::remove(with_ending(entry, kNoteEnding), error);
  fs::remove(entry, error);
  return !error;
}

}  // namespace zcopy::weights
