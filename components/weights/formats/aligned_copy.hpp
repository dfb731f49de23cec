// The aligned copy of a file, which can be read before any of it has been written.
#pragma once

#include "weights/formats/contents.hpp"

namespace zcopy::weights {

class AlignedCopy final : public Reader {
 public:
  // `original` must outlive it. Refuses a copy that zcopy would not open, as padding can take a
  // file over a limit.
  AlignedCopy(Reader& original, std::vector<Segment> segments);

 private:
  void read_at(uint64_t position, std::span<char> to) override;
  // Reads as far as the text, the old bytes or the zeros at `position` go. Returns how many bytes.
  size_t read_part(uint64_t position, std::span<char> to);
  std::string limit_message(const std::string& excess) const override;

  Reader& original_;
  std::vector<Segment> segments_;
};

}  // namespace zcopy::weights
