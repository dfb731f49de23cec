// zcopy cache: lists, clears and fills the cache of prepared weights.
#include <iomanip>
#include <iostream>
#include <zcopy/weights.hpp>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "weights/cache/folder.hpp"
#include "weights/formats/file_reader.hpp"
#include "weights/formats/gguf.hpp"

namespace zcopy::cli {
namespace {

using tools::Json;
using tools::printable;
using weights::CacheFolder;

Json description_of(const CacheFolder::Entry& entry) {
  const auto idle = std::filesystem::file_time_type::clock::now() - entry.last_use;
  Json description{{"file", weights::text_of(entry.path)},
                   {"bytes", entry.bytes},
                   {"idle_seconds", std::chrono::duration_cast<std::chrono::seconds>(idle).count()},
                   {"readable", true}};
  std::map<std::string, std::string> labels;
  try {
    weights::FileReader file(entry.path);
    labels = weights::read_contents(file).cache_labels;
  } catch (const Error&) {
    description["readable"] = false;
  }
  description["model"] = labels[weights::kCacheModelKey];
  description["layout"] = labels[weights::kCacheLayoutKey];
  description["device"] = labels[weights::kCacheDeviceKey];
  return description;
}

void print_entry(const Json& entry) {
  const auto label = [&](const char* key, const char* if_empty) {
    const auto text = entry.at(key).get<std::string>();
    return text.empty() ? if_empty : printable(text);
  };
  std::cout << label("file", "") << "\n  size:      " << tools::size_text(entry.at("bytes"))
            << "\n  last used: " << std::fixed << std::setprecision(1)
            << entry.at("idle_seconds").get<double>() / 86400 << " days ago\n";
  if (entry.at("readable") == false) {
    std::cout << "  It is damaged, or you may not read it.\n";
    return;
  }
  std::cout << "  model:     " << label("model", "given as a descriptor or a mapping")
            << "\n  layout:    " << label("layout", "as stored, and aligned")
            << "\n  device:    " << label("device", "") << '\n';
}

std::string summary_of(const CacheFolder& folder, const std::vector<CacheFolder::Entry>& entries) {
  uint64_t bytes = 0;
  for (const CacheFolder::Entry& entry : entries) bytes += entry.bytes;
  return tools::text(tools::counted(entries.size(), "file", "files"), ", ", tools::size_text(bytes),
                     ", in ", printable(weights::text_of(folder.path())));
}

void list(const CacheFolder& folder, bool as_json) {
  const std::vector<CacheFolder::Entry> entries = folder.entries();
  Json descriptions = Json::array();
  for (const CacheFolder::Entry& entry : entries) descriptions.push_back(description_of(entry));
  if (as_json) {
    const Json all{{"folder", weights::text_of(folder.path())}, {"entries", descriptions}};
    std::cout << tools::json_text(all) << '\n';
    return;
  }
  for (const Json& description : descriptions) print_entry(description);
  std::cout << summary_of(folder, entries) << '\n';
}

void clear(const CacheFolder& folder) {
  const std::string summary = summary_of(folder, folder.entries());
  folder.clear();
  std::cout << "removed " << summary << '\n';
}

void prepare(const std::string& device, const CacheArguments& arguments) {
  WeightsOptions options;
  options.use_cache = true;
  options.cache_folder = arguments.folder;
  options.cache_limit = arguments.limit;
  options.kernel_alignment = arguments.kernel_alignment;
  options.allow_pieces = true;
  options.progress = progress_bar;
  const Weights model(open_workspace(device), arguments.model, options);
  const auto& [outcome, reason] = model.cache();
  if (outcome == ZCOPY_CACHE_FAILED) tools::refuse("the cache was not written: ", reason);
  std::cout << "cache: " << printable(reason) << '\n';
  print_placement(tools::text(model.size(), " tensors"),
                  {model.placement().placement, printable(model.placement().reason)});
}

}  // namespace

int cache(const std::string& device, const CacheArguments& arguments) {
  if (arguments.action == "prepare") {
    prepare(device, arguments);
    return 0;
  }
  try {
    const CacheFolder folder(arguments.folder.empty() ? nullptr : arguments.folder.c_str());
    if (arguments.action == "list") {
      list(folder, arguments.json);
    } else {
      clear(folder);
    }
  } catch (const std::system_error& error) {
    tools::refuse("the cache's folder cannot be used (", error.what(), "); name one with --folder");
  }
  return 0;
}

}  // namespace zcopy::cli
