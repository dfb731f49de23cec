// A copy of the bytes that an io's kernels write, from which tuning puts them back.
#pragma once

#include "io/io.hpp"

namespace zcopy::core {

class SavedArrays {
 public:
  explicit SavedArrays(const std::vector<Io::Name>& names);

  // Those that kernels also read, so that each run does the same work.
  void restore_inputs() const;
  // It goes on past a failure, and then throws the first.
  void restore_all() const;

 private:
  struct Array {
    Buffer::Ptr buffer;  // Null for a pointer.
    Layouts rows;        // From the buffer's first byte, or else at their addresses.
    bool is_read;
    std::vector<std::byte> bytes{};
  };

  void save(Array array);
  static void restore(const Array& array);

  std::vector<Array> arrays_;
};

}  // namespace zcopy::core
