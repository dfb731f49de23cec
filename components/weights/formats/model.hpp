// The files of one model, and all their tensors.
#pragma once

#include <deque>

#include "weights/formats/contents.hpp"
#include "weights/formats/file_reader.hpp"

namespace zcopy::weights {

class Model {
 public:
  // A file, a part of a split one, an index or a folder.
  explicit Model(const std::filesystem::path& path);
  explicit Model(std::span<const zcopy_weights_file> files);

  // Its index, or else its first file. Empty if the caller had the files open.
  const std::filesystem::path& path() const { return path_; }
  // In the order of the files. No two have one name.
  const std::vector<Entry>& tensors() const { return tensors_; }
  // Whether `zcopy align` on its one file would put more tensors in place.
  bool gains_by_aligning() const { return gains_by_aligning_ && files_.size() == 1; }

  size_t file_count() const { return files_.size(); }
  // Only the file that was last asked for is kept open.
  FileReader& file(size_t index);
  // Reads a tensor's bytes from its byte `first` on.
  void read(const Entry& tensor, uint64_t first, std::span<char> to);

 private:
  void open_one(const std::filesystem::path& path);
  void open_parts(const std::vector<std::filesystem::path>& paths);
  void open_shards(const Reader& index, Contents listed);
  void keep_only_open(size_t index);
  void add_file(FileReader opened);
  // Adds the tensors that its header lists.
  Split read_newest_file();
  void add_tensors(Contents contents);
  void require_all_parts(const std::vector<Split>& splits) const;
  void require_distinct_names() const;

  std::filesystem::path path_;
  std::deque<FileReader> files_;
  size_t open_file_ = 0;
  std::vector<Entry> tensors_;
  bool gains_by_aligning_ = false;
};

}  // namespace zcopy::weights
