#include "weights/formats/file_reader.hpp"

namespace zcopy::weights {

FileReader::FileReader(const std::filesystem::path& path)
    : Reader(in_quotes(text_of(path))), path_(path) {
  open();
  stamp_ = file_->stamp();
  size = stamp_.size;
}

FileReader::FileReader(const zcopy_weights_file& given, std::string shown)
    : Reader(std::move(shown)), mapping_(static_cast<const char*>(given.mapping)) {
  size = given.mapping_bytes;
  if (given.fd < 0) {
    if (mapping_ == nullptr) refuse("has neither a descriptor nor a mapping; give one, or both");
    return;
  }
  try {
    file_.emplace(File::duplicate(given.fd));
  } catch (const std::system_error& error) {
    refuse("has the descriptor ", given.fd, ", which cannot be used (", error.what(),
           "); give an open file's, or -1 for none");
  }
  stamp_ = file_->stamp();
  size = stamp_.size;
  if (mapping_ != nullptr && given.mapping_bytes != size) {
    refuse("has ", size, " bytes, and its mapping has ", given.mapping_bytes,
           "; for a part of a file, give the mapping alone, with -1 as the descriptor");
  }
}

void FileReader::open() {
  try {
    file_.emplace(File::open(path_));
  } catch (const std::system_error& error) {
    refuse("cannot be opened as a file (", error.what(), "); check the path and its permissions");
  }
}

const File* FileReader::file() {
  if (!file_ && !path_.empty()) {
    open();
    // Another name or mode for the file changes that time, and none of its bytes.
    Stamp now = file_->stamp();
    now.changed = stamp_.changed;
    if (now != stamp_) refuse("changed while the model was being opened; open it again");
  }
  return file_ ? &*file_ : nullptr;
}

void FileReader::close_for_now() {
  free_window();
  if (!path_.empty()) file_.reset();
}

void FileReader::read_at(uint64_t position, std::span<char> to) {
  if (mapping_ != nullptr) {
    std::memcpy(to.data(), mapping_ + position, to.size());
    return;
  }
  try {
    file()->read(position, to);
  } catch (const std::system_error& error) {
    refuse("cannot be read (", error.what(),
           "); check the disk, and that nothing changes the file");
  }
}

}  // namespace zcopy::weights
