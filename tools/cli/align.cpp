// zcopy align: the same weights, at offsets that kernels can use in place.
#include <iostream>
#include <optional>
#include <set>

#include "cli/commands.hpp"
#include "os/new_file.hpp"
#include "weights/formats/aligned_copy.hpp"
#include "weights/formats/file_reader.hpp"

namespace zcopy::cli {
namespace {

// What any version of a model has in common with its copies.
auto signature_of(const weights::Contents& contents) {
  std::set<std::tuple<std::string, std::string, std::vector<int64_t>>> tensors;
  for (const weights::Entry& tensor : contents.tensors)
    tensors.emplace(tensor.name, tensor.type, tensor.shape);
  return tensors;
}

bool has_same_tensors(const std::string& path, const weights::Contents& contents) {
  try {
    weights::FileReader file(weights::path_of(path));
    return signature_of(weights::read_contents(file)) == signature_of(contents);
  } catch (const Error&) {
    return false;  // It is no file of weights.
  }
}

// In `zcopy align *.safetensors`, the target is the model's second half.
void require_replaceable(const std::string& target, const std::string& source,
                         const weights::Contents& contents) {
  const std::filesystem::path path = weights::path_of(target);
  if (!std::filesystem::is_regular_file(path) || std::filesystem::is_empty(path)) return;
  if (std::filesystem::equivalent(path, weights::path_of(source))) return;
  if (has_same_tensors(target, contents)) return;
  tools::refuse(target, ": it is not a copy of ", source,
                ", and would be lost; name another file, or remove it first");
}

void read_with_progress(weights::Reader& from, std::span<char> to) {
  const size_t step = std::max<size_t>(to.size() / 200, 1 << 20);
  for (size_t done = 0; done < to.size(); done += step) {
    zcopy_progress_bar("aligning", done, to.size(), nullptr);
    from.read(to.subspan(done, std::min(step, to.size() - done)));
  }
  zcopy_progress_bar("aligning", to.size(), to.size(), nullptr);
}

}  // namespace

int align(const std::string& source, const std::string& target) {
  std::optional<weights::FileReader> file(weights::path_of(source));
  const weights::Contents contents = weights::read_contents(*file);
  std::optional<weights::AlignedCopy> aligned(std::in_place, *file, contents.aligned());
  require_replaceable(target, source, contents);
  const uint64_t bytes = aligned->size;
  if (bytes > PTRDIFF_MAX) file->refuse("is too large for this system; align it on a 64-bit one");

  os::NewFile copy(weights::path_of(target), static_cast<size_t>(bytes));
  const auto guard = os::guard_against_crashes();
  read_with_progress(*aligned, {copy.data(), static_cast<size_t>(bytes)});
  // Windows cannot replace a file that is open.
  aligned.reset();
  file.reset();
  copy.sync();
  copy.commit();
  std::cout << tools::printable(target) << ": " << contents.tensors.size() << " tensors, "
            << tools::size_text(bytes) << '\n';
  return 0;
}

}  // namespace zcopy::cli
