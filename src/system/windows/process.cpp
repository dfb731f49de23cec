// Libraries and the exit on Windows, which has no fork.
#include <system_error>

#include "base/error.hpp"
#include "system/windows/windows.hpp"

namespace zcopy::core {

std::string system_name() {
  const bool is_wine = find_symbol(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != nullptr;
  const WORD processor = system_info().wProcessorArchitecture;
  return concat(is_wine ? "Wine " : "Windows ", processor == PROCESSOR_ARCHITECTURE_AMD64 ? "x86_64"
                                                : processor == PROCESSOR_ARCHITECTURE_INTEL
                                                    ? "x86"
                                                    : "arm");
}

// A bare name is not looked for in the current folder, where anyone may have put a file.
void* open_library(const char* name, std::string* problem) {
  const std::filesystem::path path(widened(name));
  HMODULE library = path.has_parent_path()
                        ? LoadLibraryExW(std::filesystem::absolute(path).c_str(), nullptr,
                                         LOAD_WITH_ALTERED_SEARCH_PATH)
                        : LoadLibraryExW(path.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library == nullptr)
    *problem = concat(name, ": ", std::system_category().message(static_cast<int>(GetLastError())));
  return library;
}

void* find_symbol(void* library, const char* name) {
  return library != nullptr
             ? reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name))
             : nullptr;
}

// If the process has a module of this name, loading gives that one.
std::vector<std::string> opencl_library_names() { return {"OpenCL.dll"}; }

const char* const kHowToGetOpenCl = "install your GPU's driver, which includes OpenCL.dll";

// Windows ends the other threads before it runs a library's exit handlers.
void before_threads_end(void (* /*last*/)()) {}

// A driver may run zcopy's callbacks after FreeLibrary, so the module stays.
void note_driver_use() {
  static HMODULE self = nullptr;
  [[maybe_unused]] static const BOOL pinned =
      GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                         reinterpret_cast<const wchar_t*>(&self), &self);
}

bool driver_lost_to_fork() noexcept { return false; }

}  // namespace zcopy::core
