#include "weights/formats/contents.hpp"

#include <algorithm>
#include <bit>

#include "weights/formats/json.hpp"

namespace zcopy::weights {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kTvmParametersMagic = "\xB7\x9C\x04\x05\x4F\x8D\xE5\xF7";
constexpr const char* kUnknownFormat =
    "is neither safetensors, GGUF nor TVM's parameters; name a file of one of those";

bool may_start_json(char letter) { return letter == '{' || Json::is_space(letter); }

Contents read_index(Reader& file) {
  file.require_at_most(file.size, kMostHeaderBytes, "bytes of JSON");
  std::string text = file.text(file.size);
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  const auto first = std::ranges::find_if_not(text, Json::is_space);
  if (first == text.end() || *first != '{') file.refuse(kUnknownFormat);

  const Json index = Json::parse(file, text);
  if (const auto map = index.find("weight_map")) return read_safetensors_index(file, *map);
  if (const auto shards = index.find("records")) return read_tvm_index(file, *shards);
  file.refuse(
      "is JSON, but neither an index of safetensors files nor TVM's tensor-cache.json; name the "
      "model's folder, or its file of weights");
}

Contents read_by_kind(Reader& file) {
  using namespace std::string_view_literals;
  const std::string start = file.text(std::min<uint64_t>(file.size, 32));
  file.seek(0);
  if (start.starts_with("GGUF")) return read_gguf(file);
  if (start.starts_with(kTvmParametersMagic)) return read_tvm_parameters(file);
  if (start.starts_with("\xFF\xFE{\0"sv) || start.starts_with("\xFE\xFF\0{"sv))
    file.refuse("is JSON in UTF-16; save it as UTF-8");
  // Safetensors has no magic. The top byte of its header's length is zero, which no JSON text has.
  if (start.size() > 8 && start[7] == '\0' && may_start_json(start[8]))
    return read_safetensors(file);
  if (start.starts_with(kUtf8Mark) || (!start.empty() && may_start_json(start[0])))
    return read_index(file);
  if (start.starts_with("version https://git-lfs"))
    file.refuse("is only a Git LFS pointer; fetch the file itself with `git lfs pull`");
  if (start.starts_with("PK\x03\x04"sv) || start.starts_with("\x80\x02"))
    file.refuse("is a zip archive or a pickle, as torch.save writes; save it as safetensors");
  file.refuse(kUnknownFormat);
}

void require_apart(const Reader& file, const std::vector<Entry>& tensors) {
  const Entry* last = nullptr;
  for (const Entry& tensor : tensors) {
    if (tensor.bytes == 0) continue;
    if (last != nullptr && tensor.offset - last->offset < last->bytes) {
      file.refuse_damage("the tensors ", in_quotes(last->name), " and ", in_quotes(tensor.name),
                         " overlap");
    }
    last = &tensor;
  }
}

}  // namespace

std::string read_name(Reader& file) {
  const auto bytes = file.value<uint64_t>();
  file.require_at_most(bytes, kMostNameBytes, "bytes in a name");
  return file.text(bytes);
}

uint64_t element_count(const Reader& file, const Entry& tensor) {
  // This leaves room to multiply by an element's bits.
  constexpr uint64_t kMost = uint64_t{1} << 48;
  uint64_t count = std::ranges::count(tensor.shape, 0) > 0 ? 0 : 1;
  for (const int64_t extent : tensor.shape) {
    if (extent < 0 || (count > 0 && static_cast<uint64_t>(extent) > kMost / count))
      file.refuse_damage("the tensor ", in_quotes(tensor.name), " has an impossible shape");
    count *= static_cast<uint64_t>(extent);
  }
  return count;
}

void keep_last_of_each_name(std::vector<Entry>& tensors) {
  std::ranges::reverse(tensors);
  std::ranges::stable_sort(tensors, {}, &Entry::name);
  const auto have_one_name = [](const Entry& a, const Entry& b) { return a.name == b.name; };
  tensors.erase(std::unique(tensors.begin(), tensors.end(), have_one_name), tensors.end());
}

void sort_by_place(std::vector<Entry>& tensors) {
  std::ranges::sort(tensors, {}, [](const Entry& tensor) {
    return std::tie(tensor.file, tensor.offset, tensor.bytes, tensor.name);
  });
}

void require_inside(const Reader& file, const Entry& tensor) {
  if (tensor.offset > file.size || tensor.bytes > file.size - tensor.offset) {
    file.refuse("is cut short: it has ", file.size, " bytes, and the tensor ",
                in_quotes(tensor.name), " needs ", tensor.bytes, " at offset ", tensor.offset,
                "; download or save it again");
  }
}

Contents read_contents(Reader& file) {
  Contents contents = read_by_kind(file);
  sort_by_place(contents.tensors);
  if (contents.kind == Contents::Kind::kTensors) {
    for (const Entry& tensor : contents.tensors) require_inside(file, tensor);
    require_apart(file, contents.tensors);
  }
  return contents;
}

}  // namespace zcopy::weights
