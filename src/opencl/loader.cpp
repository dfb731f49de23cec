#include "opencl/loader.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>

#include "base/mutex.hpp"
#include "opencl/stand_in.hpp"
#include "system/system.hpp"

// Weak references show what the program has linked, and cost nothing if that is no OpenCL at all.
#ifdef __ELF__
#define ZCOPY_PRAGMA(text) _Pragma(#text)
#define ZCOPY_WEAKEN(name, parameters, needed) ZCOPY_PRAGMA(weak name)
ZCOPY_OPENCL_FUNCTIONS(ZCOPY_WEAKEN)
// Defined by zcopy::loader, whose functions lead back here.
extern "C" __attribute__((weak, visibility("hidden"))) const char zcopy_forwards_opencl;
#define ZCOPY_LINKED(name) \
  (&zcopy_forwards_opencl == nullptr ? reinterpret_cast<void*>(&::name) : nullptr)
#else
#define ZCOPY_LINKED(name) nullptr
#endif

namespace zcopy::core {

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared.
#define ZCOPY_DEFINE(name, parameters, needed) decltype(&::name) name = nullptr;
ZCOPY_OPENCL_FUNCTIONS(ZCOPY_DEFINE)

namespace loader {
namespace {

struct Function {
  const char* name;
  bool needed;
};
#define ZCOPY_DESCRIBE(name, parameters, needed) Function{#name, needed},
constexpr std::initializer_list<Function> kFunctions{ZCOPY_OPENCL_FUNCTIONS(ZCOPY_DESCRIBE)};
using Addresses = std::array<void*, kFunctions.size()>;

struct Loaded {
  Mutex<Rank::kLoading> mutex;
  std::atomic<bool> done{false};
  Addresses addresses{};
  std::string source;
};

Addresses found_by(const FindFunction& find) {
  Addresses addresses{};
  std::ranges::transform(kFunctions, addresses.begin(), find, &Function::name);
  return addresses;
}

// Pixel's library must be switched on, and gives the functions through one of its own.
Addresses found_in(void* library) {
  const auto enable = reinterpret_cast<void (*)()>(find_symbol(library, "enableOpenCL"));
  const auto load =
      reinterpret_cast<void* (*)(const char*)>(find_symbol(library, "loadOpenCLPointer"));
  if (enable != nullptr) enable();
  return found_by(
      [&](const char* name) { return load != nullptr ? load(name) : find_symbol(library, name); });
}

// The first function that zcopy needs and that is not there, or null.
const char* lack_of(const Addresses& addresses) {
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (kFunctions.begin()[i].needed && addresses[i] == nullptr) return kFunctions.begin()[i].name;
  }
  return nullptr;
}

void install(Loaded& loaded, const Addresses& addresses, const std::string& source) {
  if (const char* name = lack_of(addresses)) {
    fail(ZCOPY_ERROR_NO_DEVICE, source, " has no ", name,
         "; zcopy needs the functions of OpenCL 1.2 or later");
  }
  if (loaded.done && loaded.addresses == addresses) return;
  if (loaded.done) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "zcopy already uses the OpenCL of ", loaded.source,
         "; choose another before the first call that needs a device");
  }
  loaded.source = source;
  loaded.addresses = addresses;
  const auto* next = addresses.begin();
#define ZCOPY_INSTALL(name, parameters, needed) name = or_stand_in<decltype(name)>(*next++);
  ZCOPY_OPENCL_FUNCTIONS(ZCOPY_INSTALL)
  loaded.done = true;
}

void install_named(Loaded& loaded, const char* name, const char* where) {
  std::string problem;
  void* library = open_library(name, &problem);
  if (library == nullptr) {
    fail(ZCOPY_ERROR_NO_DEVICE, "the OpenCL library '", name, "'", where, " cannot be loaded (",
         problem, "); check its name, and that it is built for this processor");
  }
  install(loaded, found_in(library), name);
}

bool has_platform(const Addresses& addresses) {
  static_assert(std::string_view(kFunctions.begin()->name) == "clGetPlatformIDs");
  note_driver_use();
  cl_uint count = 0;
  return or_stand_in<decltype(clGetPlatformIDs)>(addresses[0])(0, nullptr, &count) == CL_SUCCESS &&
         count > 0;
}

// A library with no platform is taken only if no other has one.
void search(Loaded& loaded) {
  if (const char* name = std::getenv("ZCOPY_OPENCL_LIBRARY"); name != nullptr && *name != '\0')
    return install_named(loaded, name, " of ZCOPY_OPENCL_LIBRARY");
#define ZCOPY_LIST(name, parameters, needed) ZCOPY_LINKED(name),
  const Addresses linked{ZCOPY_OPENCL_FUNCTIONS(ZCOPY_LIST)};
  if (lack_of(linked) == nullptr) return install(loaded, linked, "the program");

  std::optional<std::pair<Addresses, std::string>> empty;
  std::string problems;
  for (const std::string& name : opencl_library_names()) {
    std::string problem;
    void* library = open_library(name.c_str(), &problem);
    const Addresses addresses = library != nullptr ? found_in(library) : Addresses();
    if (const char* lack = lack_of(addresses)) {
      if (library != nullptr || problems.empty())
        problems = library != nullptr ? concat(name, " has no ", lack) : problem;
    } else if (has_platform(addresses)) {
      return install(loaded, addresses, name);
    } else if (!empty) {
      empty.emplace(addresses, name);
    }
  }
  if (empty) return install(loaded, empty->first, empty->second);
  fail(ZCOPY_ERROR_NO_DEVICE, "no OpenCL library can be loaded (", problems, "); ", kHowToGetOpenCl,
       ", or name a library in ZCOPY_OPENCL_LIBRARY");
}

}  // namespace
}  // namespace loader

const std::string& load_opencl() {
  auto& loaded = immortal<loader::Loaded>();
  if (loaded.done) return loaded.source;
  const std::scoped_lock lock(loaded.mutex);
  if (!loaded.done) loader::search(loaded);
  return loaded.source;
}

void use_opencl_library(const char* name) {
  auto& loaded = immortal<loader::Loaded>();
  const std::scoped_lock lock(loaded.mutex);
  loader::install_named(loaded, name, "");
}

void use_opencl_functions(const FindFunction& find, const char* source) {
  const loader::Addresses addresses = loader::found_by(find);
  auto& loaded = immortal<loader::Loaded>();
  const std::scoped_lock lock(loaded.mutex);
  loader::install(loaded, addresses, source);
}

void* opencl_function(std::string_view name) {
  load_opencl();
  const auto* found = std::ranges::find(loader::kFunctions, name, &loader::Function::name);
  return found != loader::kFunctions.end()
             ? immortal<loader::Loaded>().addresses[found - loader::kFunctions.begin()]
             : nullptr;
}

}  // namespace zcopy::core
