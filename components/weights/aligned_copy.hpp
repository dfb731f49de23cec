// The aligned copy of a file, which can be read before any of it has been written.
#pragma once

#include "weights/formats.hpp"

namespace zcopy::weights {

class AlignedCopy final : public Reader {
 public:
  // Both must outlive it. Refuses a copy that zcopy would not open, as padding can take a file over
  // a limit.
  AlignedCopy(Reader& original, const std::vector<Piece>& pieces);

 private:
  void read_at(uint64_t position, char* to, uint64_t bytes) override;
  // Reads as far as the text, the old bytes or the zeros at `position` go. Returns how many bytes.
  uint64_t read_part(uint64_t position, char* to, uint64_t most_bytes);
  std::string damage_message(const std::string& cause) const override;

  Reader& original_;
  const std::vector<Piece>& pieces_;
};

}  // namespace zcopy::weights
