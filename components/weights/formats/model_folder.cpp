#include "weights/formats/model_folder.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <set>

#include "weights/formats/contents.hpp"
#include "weights/system/system.hpp"

namespace zcopy::weights {
namespace {

namespace fs = std::filesystem;

// A name like "m-00002-of-00003.gguf".
struct PartName {
  std::string prefix;
  unsigned count = 0;
  std::string extension;

  std::string of_part(unsigned number) const {
    return concat(prefix, '-', std::setfill('0'), std::setw(5), number, "-of-", std::setw(5), count,
                  extension);
  }
};

std::optional<PartName> parse_part_name(const fs::path& path) {
  const std::string stem = text_of(path.stem());
  constexpr size_t kSuffixBytes = std::string_view("-00002-of-00003").size();
  if (stem.size() < kSuffixBytes) return std::nullopt;
  PartName name{stem.substr(0, stem.size() - kSuffixBytes), 0, text_of(path.extension())};
  const char* suffix = stem.data() + name.prefix.size();
  unsigned number = 0;
  std::from_chars(suffix + 1, suffix + 6, number);
  std::from_chars(suffix + 10, suffix + 15, name.count);
  if (number < 1 || number > name.count || name.count > kMostFiles) return std::nullopt;
  if (name.of_part(number) != text_of(path.filename())) return std::nullopt;
  return name;
}

// Each model once, by the name of its first part.
std::set<std::string> models_among(const std::set<std::string>& names) {
  std::set<std::string> models;
  for (const std::string& name : names) {
    if (name.ends_with(".safetensors.index.json")) {
      models.insert(name);
    } else if (name.ends_with(".gguf") || name.ends_with(".safetensors") ||
               name.ends_with(".params")) {
      const std::optional<PartName> part = parse_part_name(path_of(name));
      const bool is_indexed =
          part && names.contains(part->prefix + part->extension + ".index.json");
      if (!is_indexed) models.insert(part ? part->of_part(1) : name);
    }
  }
  return models;
}

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = text_of(entry.path().filename());
      // macOS leaves a file like "._m.gguf" beside each that it copies.
      if (!name.starts_with('.')) names.insert(name);
    }
  } catch (const fs::filesystem_error& error) {
    fail(ZCOPY_ERROR_FILE, "the folder ", in_quotes(text_of(folder)), " cannot be listed (",
         error.code().message(), "); check its permissions");
  }
  return names;
}

}  // namespace

std::vector<fs::path> numbered_parts(const fs::path& path) {
  const std::optional<PartName> name = parse_part_name(path);
  std::vector<fs::path> parts;
  for (unsigned number = 1; name && number <= name->count; ++number)
    parts.push_back(path.parent_path() / path_of(name->of_part(number)));
  return parts;
}

std::vector<fs::path> model_in(const fs::path& folder) {
  const std::set<std::string> names = names_in(folder);
  // Transformers and TVM look for these, in this order.
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json",
                            "tensor-cache.json", "ndarray-cache.json"}) {
    if (names.contains(usual)) return {folder / usual};
  }
  const std::set<std::string> models = models_among(names);
  if (models.empty()) {
    fail(ZCOPY_ERROR_FILE, "the folder ", in_quotes(text_of(folder)),
         " has no .safetensors, .gguf or .params file, and no tensor-cache.json; name the model's "
         "own folder or file");
  }
  if (models.size() > 1) {
    fail(ZCOPY_ERROR_FILE, "the folder ", in_quotes(text_of(folder)), " has ", models.size(),
         " models, such as ", in_quotes(*models.begin()), " and ", in_quotes(*models.rbegin()),
         "; name the file of one");
  }
  const fs::path first = folder / path_of(*models.begin());
  const std::vector<fs::path> parts = numbered_parts(first);
  return parts.empty() ? std::vector{first} : parts;
}

}  // namespace zcopy::weights
