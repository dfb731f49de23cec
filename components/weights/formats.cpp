#include "weights/formats.hpp"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>

namespace zcopy::weights {
namespace {

static_assert(std::endian::native == std::endian::little);

Contents read_by_kind(Reader& file) {
  using namespace std::string_view_literals;
  const std::string start = file.text(std::min<uint64_t>(file.size, 32));
  file.seek(0);
  if (start.starts_with("GGUF")) return read_gguf(file);
  if (start.starts_with("\xB7\x9C\x04\x05\x4F\x8D\xE5\xF7")) return read_tvm_parameters(file);
  if (start.size() > 8 && start[7] == '\0' && start[8] == '{') return read_safetensors(file);
  if (start.starts_with("{") || start.starts_with("\xEF\xBB\xBF{")) return read_tvm_cache(file);
  if (start.starts_with("version https://git-lfs"))
    file.refuse("is only a Git LFS pointer; fetch the file itself with `git lfs pull`");
  if (start.starts_with("PK\x03\x04"sv) || start.starts_with("\x80\x02"))
    file.refuse("is a zip archive or a pickle, as torch.save writes; save it as safetensors");
  file.refuse("is neither safetensors, GGUF nor TVM's parameters; name a file of one of those");
}

void check_places(const Reader& file, const std::vector<Entry>& tensors) {
  std::set<std::string_view> names;
  const Entry* last = nullptr;
  for (const Entry& tensor : tensors) {
    if (!names.insert(tensor.name).second)
      file.refuse_damage("it lists the tensor '", tensor.name, "' twice");
    if (last != nullptr && last->shard != tensor.shard) last = nullptr;
    if (tensor.shard.empty()) require_inside(file, tensor);
    if (last != nullptr && tensor.offset < last->offset + last->bytes)
      file.refuse_damage("the tensors '", last->name, "' and '", tensor.name, "' overlap");
    last = &tensor;
  }
}

}  // namespace

void Reader::require(uint64_t count, uint64_t bytes_each) const {
  if (position_ > size || count > (size - position_) / bytes_each) {
    refuse("is cut short or damaged: its header describes more than its ", size,
           " bytes; download or save it again");
  }
}

void Reader::seek(uint64_t position) {
  position_ = position;
  require(0, 1);
}

void Reader::skip(uint64_t count, uint64_t bytes_each) {
  require(count, bytes_each);
  position_ += count * bytes_each;
}

void Reader::read(char* to, uint64_t bytes) {
  require(bytes, 1);
  read_at(position_, to, bytes);
  position_ += bytes;
}

std::string Reader::text(uint64_t bytes) {
  require(bytes, 1);
  if (bytes > kMostHeaderBytes)
    refuse_damage("its header has ", bytes, " bytes, and the limit is ", kMostHeaderBytes);
  std::string result(bytes, '\0');
  read(result.data(), bytes);
  return result;
}

uint64_t Reader::count_of(const std::string& tensor, const std::vector<int64_t>& shape) const {
  // This leaves room to multiply by an element's bits.
  constexpr uint64_t kMost = uint64_t{1} << 48;
  uint64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || (count > 0 && static_cast<uint64_t>(extent) > kMost / count))
      refuse_damage("the tensor '", tensor, "' has an impossible shape");
    count *= static_cast<uint64_t>(extent);
  }
  return count;
}

void require_inside(const Reader& file, const Entry& tensor) {
  if (tensor.offset > file.size || tensor.bytes > file.size - tensor.offset) {
    file.refuse("is cut short: it has ", file.size, " bytes, and the tensor '", tensor.name,
                "' needs ", tensor.bytes, " at offset ", tensor.offset,
                "; download or save it again");
  }
}

Contents read_contents(Reader& file) {
  Contents contents;
  try {
    contents = read_by_kind(file);
  } catch (const nlohmann::json::exception& error) {
    file.refuse_damage("its header is not as the format has it (", error.what(), ")");
  }
  std::ranges::sort(contents.tensors, {}, [](const Entry& tensor) {
    return std::tie(tensor.shard, tensor.offset, tensor.bytes, tensor.name);
  });
  check_places(file, contents.tensors);
  return contents;
}

}  // namespace zcopy::weights
