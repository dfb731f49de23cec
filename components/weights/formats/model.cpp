#include "weights/formats/model.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "weights/formats/model_folder.hpp"

namespace zcopy::weights {
namespace {

namespace fs = std::filesystem;

// The folder is taken as it was named. In a Hugging Face cache the index is a link, and only the
// link has the shards beside it.
fs::path shard_path(const Reader& index, const fs::path& index_path, const std::string& name) {
  const fs::path relative = path_of(name);
  const bool leaves = relative.has_root_path() || std::ranges::count(relative, "..") > 0;
  if (leaves || name.empty() || name.find('\0') != std::string::npos)
    index.refuse_damage("the shard ", in_quotes(name), " is not a file in its folder");
  return index_path.parent_path() / relative;
}

// Several shards may have a tensor, and then the index says whose counts.
void drop_unlisted_twins(std::vector<Entry>& tensors, const std::vector<Entry>& listed) {
  std::unordered_map<std::string_view, size_t> listed_file;
  for (const Entry& tensor : listed) listed_file[tensor.name] = tensor.file;
  std::unordered_map<std::string, size_t> found_file;
  for (const Entry& tensor : tensors) {
    const auto entry = listed_file.find(tensor.name);
    if (entry != listed_file.end() && entry->second == tensor.file) found_file.emplace(*entry);
  }
  std::erase_if(tensors, [&](const Entry& tensor) {
    const auto found = found_file.find(tensor.name);
    return found != found_file.end() && found->second != tensor.file;
  });
}

}  // namespace

Model::Model(const fs::path& path) {
  std::error_code ignored;
  const std::vector<fs::path> paths =
      fs::is_directory(path, ignored) ? model_in(path) : std::vector{path};
  if (paths.size() == 1) {
    open_one(paths.front());
  } else {
    open_parts(paths);
  }
  require_distinct_names();
}

Model::Model(std::span<const zcopy_weights_file> files) {
  std::vector<Split> splits;
  for (const zcopy_weights_file& given : files) {
    add_file(FileReader(given, concat("file ", files_.size() + 1, " of ", files.size())));
    splits.push_back(read_newest_file());
  }
  require_all_parts(splits);
  require_distinct_names();
}

void Model::keep_only_open(size_t index) {
  if (index != open_file_) files_[open_file_].close_for_now();
  open_file_ = index;
}

FileReader& Model::file(size_t index) {
  keep_only_open(index);
  return files_[index];
}

void Model::read(const Entry& tensor, uint64_t first, std::span<char> to) {
  FileReader& reader = file(tensor.file);
  reader.seek(tensor.offset + first);
  reader.read(to);
}

void Model::open_one(const fs::path& path) {
  FileReader named(path);
  Contents contents = read_contents(named);
  path_ = path;
  if (contents.kind != Contents::Kind::kTensors) return open_shards(named, std::move(contents));
  if (contents.split.count <= 1) {
    add_file(std::move(named));
    return add_tensors(std::move(contents));
  }
  const std::vector<fs::path> parts = numbered_parts(path);
  if (parts.size() != contents.split.count) {
    named.refuse("is part ", contents.split.number + 1, " of ", contents.split.count,
                 " of a model, and its name does not lead to the others; name them as "
                 "llama-gguf-split does, like model-00001-of-00002.gguf");
  }
  open_parts(parts);
}

void Model::open_parts(const std::vector<fs::path>& paths) {
  path_ = paths.front();
  std::vector<Split> splits;
  for (const fs::path& path : paths) {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) {
      fail(ZCOPY_ERROR_FILE, "part ", files_.size() + 1, " of ", paths.size(),
           " of the model is missing; download ", in_quotes(text_of(path)));
    }
    add_file(FileReader(path));
    splits.push_back(read_newest_file());
  }
  require_all_parts(splits);
}

void Model::open_shards(const Reader& index, Contents listed) {
  const bool shards_have_headers = listed.kind == Contents::Kind::kSafetensorsIndex;
  for (const std::string& name : listed.shards) {
    add_file(FileReader(shard_path(index, path_, name)));
    if (shards_have_headers) read_newest_file();
  }
  if (shards_have_headers) return drop_unlisted_twins(tensors_, listed.tensors);
  for (const Entry& tensor : listed.tensors) require_inside(files_[tensor.file], tensor);
  tensors_ = std::move(listed.tensors);
}

void Model::add_file(FileReader opened) {
  files_.push_back(std::move(opened));
  keep_only_open(files_.size() - 1);
}

Split Model::read_newest_file() {
  FileReader& newest = files_.back();
  Contents contents = read_contents(newest);
  if (contents.kind != Contents::Kind::kTensors)
    newest.refuse("is an index, and has no tensors itself; open it by its path, or its shards");
  const Split split = contents.split;
  add_tensors(std::move(contents));
  return split;
}

void Model::add_tensors(Contents contents) {
  files_.back().require_at_most(tensors_.size() + contents.tensors.size(), kMostTensors,
                                "tensors, with the files before it");
  for (Entry& tensor : contents.tensors) {
    tensor.file = files_.size() - 1;
    tensors_.push_back(std::move(tensor));
  }
  gains_by_aligning_ = contents.gains_by_aligning;
}

void Model::require_all_parts(const std::vector<Split>& splits) const {
  std::set<uint64_t> numbers;
  for (size_t i = 0; i < splits.size(); ++i) {
    const Split& split = splits[i];
    if (split.count <= 1) continue;
    if (split.count != splits.size() || !numbers.insert(split.number).second) {
      files_[i].refuse("is part ", split.number + 1, " of ", split.count,
                       " of a model; give each of that model's parts once, and no other file");
    }
    if (split.tensors_in_all.value_or(tensors_.size()) != tensors_.size()) {
      files_[i].refuse("is part of a model of ", *split.tensors_in_all,
                       " tensors, and the parts have ", tensors_.size(),
                       "; download all of them again");
    }
  }
}

void Model::require_distinct_names() const {
  std::unordered_map<std::string_view, size_t> file_of;
  for (const Entry& tensor : tensors_) {
    const auto [first, is_new] = file_of.emplace(tensor.name, tensor.file);
    if (is_new) continue;
    const FileReader& second = files_[tensor.file];
    if (first->second == tensor.file)
      second.refuse_damage("it lists the tensor ", in_quotes(tensor.name), " twice");
    second.refuse("has the tensor ", in_quotes(tensor.name), ", and so has ",
                  files_[first->second].shown(), "; open each of them by itself");
  }
}

}  // namespace zcopy::weights
