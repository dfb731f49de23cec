// One file of a model. Its size, its header and its mappings all come from that file, even if the
// path is given to another meanwhile, as `zcopy align` does.
#pragma once

#include <zcopy/weights.h>

#include "weights/formats/reader.hpp"
#include "weights/system/system.hpp"

namespace zcopy::weights {

class FileReader final : public Reader {
 public:
  explicit FileReader(const std::filesystem::path& path);
  FileReader(const zcopy_weights_file& given, std::string shown);

  // Empty for a file that the caller had open or mapped.
  const std::filesystem::path& path() const { return path_; }
  // The caller's own, or null.
  const char* mapping() const { return mapping_; }
  // Null if there is only a mapping.
  const File* file();
  // As it was when it was first opened.
  const Stamp& stamp() const { return stamp_; }

  // Gives up the descriptor until the next use, since a model may have more files than a process
  // has descriptors. If the path has another file by then, that use is refused.
  void close_for_now();

 private:
  void open();
  void read_at(uint64_t position, std::span<char> to) override;

  std::filesystem::path path_;
  const char* mapping_ = nullptr;
  std::optional<File> file_;
  Stamp stamp_;
};

}  // namespace zcopy::weights
