// zcopy align: the same weights, at offsets that kernels can use in place.
#include <algorithm>
#include <iostream>
#include <optional>

#include "cli/commands.hpp"
#include "os/new_file.hpp"
#include "weights/file_reader.hpp"

namespace zcopy::cli {

int align(const std::string& source, const std::string& target) {
  std::optional<weights::FileReader> file(source);
  const weights::Contents contents = weights::read_contents(*file);
  if (contents.aligned.empty())
    file->refuse("is a tensor cache, whose shards each start aligned; use it as it is");
  const weights::Piece& last = contents.aligned.back();
  const uint64_t bytes = last.to + last.text.size() + last.bytes;
  if (bytes > PTRDIFF_MAX) file->refuse("is too large for this system; align it on a 64-bit one");

  os::NewFile copy(weights::path_of(target), static_cast<size_t>(bytes));
  const auto guard = os::guard_against_crashes({copy.temporary_path()});
  for (const weights::Piece& piece : contents.aligned) {
    file->seek(piece.from);
    file->read(std::ranges::copy(piece.text, copy.data() + piece.to).out, piece.bytes);
  }
  // Windows cannot replace a file that is open.
  file.reset();
  copy.sync();
  copy.commit();
  std::cout << target << ": " << contents.tensors.size() << " tensors, " << tools::size_text(bytes)
            << '\n';
  return 0;
}

}  // namespace zcopy::cli
