// Libraries, forks and the exit on Linux and Android.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/utsname.h>

#include <atomic>
#include <cstdlib>

#include "base/error.hpp"
#include "system/system.hpp"

namespace zcopy::core {

static std::atomic<bool> forked{false};

std::string system_name() {
  utsname names{};
  uname(&names);
#ifdef __ANDROID__
  return concat("Android ", names.machine);
#else
  return concat(names.sysname, " ", names.machine);
#endif
}

void* open_library(const char* name, std::string* problem) {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  if (void* library = dlopen(name, kFlags)) return library;
  *problem = dlerror();
  // Android keeps a vendor's libraries in a namespace of their own.
  static const auto load_vendor_library = reinterpret_cast<void* (*)(const char*, int)>(
      find_symbol(dlopen("libvndksupport.so", kFlags), "android_load_sphal_library"));
  return load_vendor_library != nullptr ? load_vendor_library(name, kFlags) : nullptr;
}

void* find_symbol(void* library, const char* name) {
  return library != nullptr ? dlsym(library, name) : nullptr;
}

std::vector<std::string> opencl_library_names() {
  std::vector<std::string> names;
  // A wheel's loader has a name such as libOpenCL-a5a9c2e2.so.1.0.0.
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* list) {
        const std::string_view path = library->dlpi_name != nullptr ? library->dlpi_name : "";
        if (path.substr(path.rfind('/') + 1).starts_with("libOpenCL"))
          logging_failure("listing the loaded libraries", [&] {
            static_cast<std::vector<std::string>*>(list)->emplace_back(path);
          });
        return 0;
      },
      &names);
  names.insert(names.end(), {"libOpenCL.so.1", "libOpenCL.so", "libOpenCL-pixel.so",
                             "libOpenCL-car.so", "libGLES_mali.so", "libmali.so", "libPVROCL.so"});
  for (const char* folder : {"/vendor/lib", "/system/vendor/lib", "/system/lib"}) {
    for (const char* file : {"/libOpenCL.so", "/egl/libGLES_mali.so", "/libPVROCL.so"})
      names.push_back(concat(folder, sizeof(void*) == 8 ? "64" : "", file));
  }
  return names;
}

#ifdef __ANDROID__
const char* const kHowToGetOpenCl =
    "declare libOpenCL.so with uses-native-library in the app's manifest";
#else
const char* const kHowToGetOpenCl =
    "install ocl-icd-libopencl1 with your GPU's driver or pocl-opencl-icd";
#endif

void before_threads_end(void (*last)()) { std::atexit(last); }

void note_driver_use() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
}

bool driver_lost_to_fork() noexcept { return forked.load(std::memory_order_relaxed); }

}  // namespace zcopy::core
