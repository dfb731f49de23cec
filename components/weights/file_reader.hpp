// One opened file. Its size, its header and its mappings all come from that file, even if the path
// is given to another meanwhile, as `zcopy align` does.
#pragma once

#include <cstdio>
#include <memory>

#include "weights/formats.hpp"

namespace zcopy::weights {

class FileReader final : public Reader {
 public:
  explicit FileReader(std::string file_path);

  int descriptor() const;

 private:
  void read_at(uint64_t position, char* to, uint64_t bytes) override;
  void move_stream_to(uint64_t position);

  // A C++ stream would not tell its descriptor.
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_{nullptr, std::fclose};
  uint64_t stream_position_ = 0;
};

}  // namespace zcopy::weights
