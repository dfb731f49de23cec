#include "check/kernels/cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>

#include <xxhash.h>

#include "common/text.hpp"

namespace zcopy::instrument {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Source, units, options, folder, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameter, declaration, space, alignment, may_read, may_write)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region, parameter, name, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, file, line, code, bytes, alignment, writes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kernel, options, parameters, regions, sites, sink_bytes,
                                   synchronises, may_escape)
}  // namespace zcopy::instrument

namespace zcopy::checker {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CachedKernel, kernel, binary)

namespace {

namespace fs = std::filesystem;

// Each file is a hash of the rest, and then BJData, whose strings may hold any bytes. The folders'
// names end with the version of that format.
constexpr const char* kSources = "sources-1";
constexpr const char* kKernels = "kernels-1";
constexpr auto kKernelsLast = std::chrono::days(30);

std::string name_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return tools::text(std::hex, std::setfill('0'), std::setw(16), hash.high64, std::setw(16),
                     hash.low64);
}

std::string bytes_of(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_bjdata(value, bytes);
  return bytes;
}

// Empty if the user has no folder for caches.
fs::path folder_of(const char* part) {
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches == '/') return fs::path(caches) / "zcopy/check" / part;
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/zcopy/check" / part
                                         : fs::path();
}

// Another process may read it at any moment, so it gets its name only once it is whole.
void store(const char* part, const std::string& name, const nlohmann::json& value) {
  const fs::path folder = folder_of(part);
  std::error_code error;
  if (folder.empty()) return;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  const fs::path draft = folder / tools::text(name, '.', gettid());
  const std::string bytes = bytes_of(value);
  std::ofstream(draft, std::ios::binary) << name_of(bytes) << bytes;
  fs::rename(draft, folder / name, error);
}

template <class Value>
std::optional<Value> load(const char* part, const std::string& name) {
  const fs::path folder = folder_of(part);
  if (folder.empty()) return std::nullopt;
  std::ostringstream content;
  content << std::ifstream(folder / name, std::ios::binary).rdbuf();
  const std::string all = content.str();
  const std::string_view bytes = std::string_view(all).substr(std::min(all.size(), name.size()));
  if (!all.starts_with(name_of(bytes))) return std::nullopt;
  try {
    return nlohmann::json::from_bjdata(bytes).get<Value>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

// Kernels can be made again, and sources cannot.
void remove_old_kernels() {
  std::error_code error;
  for (fs::directory_iterator file(folder_of(kKernels), error), end; file != end;
       file.increment(error)) {
    const fs::file_time_type written = file->last_write_time(error);
    if (!error && written + kKernelsLast < fs::file_time_type::clock::now())
      fs::remove(*file, error);
  }
}

// So that a program's own binaries are known even with no disk to keep them on.
auto& sources_mutex = *new std::mutex;
auto& own_sources = *new std::map<std::string, instrument::Source>;

}  // namespace

void remember_source(std::string_view binary, const instrument::Source& source) {
  store(kSources, name_of(binary), source);
  if (load<instrument::Source>(kSources, name_of(binary))) return;
  const std::scoped_lock lock(sources_mutex);
  own_sources[name_of(binary)] = source;
}

std::optional<instrument::Source> source_of_binary(std::string_view binary) {
  const std::string name = name_of(binary);
  const std::scoped_lock lock(sources_mutex);
  return own_sources.contains(name) ? own_sources[name] : load<instrument::Source>(kSources, name);
}

std::string kernel_key(const instrument::Source& source, const std::string& name,
                       const std::string& builders) {
  // The folder matters only through the files that were found from it.
  return name_of(bytes_of({source.units, source.options, source.files, name, builders}));
}

void remember_kernel(const std::string& key, const CachedKernel& cached) {
  static std::once_flag swept;
  std::call_once(swept, remove_old_kernels);
  store(kKernels, key, cached);
}

std::optional<CachedKernel> cached_kernel(const std::string& key) {
  return load<CachedKernel>(kKernels, key);
}

}  // namespace zcopy::checker
