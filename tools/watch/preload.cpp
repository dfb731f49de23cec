// The library for LD_PRELOAD. It brings OpenCL's calls to the layer where no loader would, and
// tells the layer of memory that is allocated, freed or handed to the system. It is in every child
// process, so it needs nothing but the C library.
#include "watch/preload.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/uio.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "watch/heap_blocks.hpp"

// A definition under another name escapes the system headers' declarations.
#define ZCOPY_INTERPOSE(Result, name, ...)                                      \
  [[gnu::visibility("default")]] Result own_##name(__VA_ARGS__) __asm__(#name); \
  Result own_##name(__VA_ARGS__)

namespace zcopy::watch {
namespace {

using Dlsym = void* (*)(void*, const char*);

constinit HeapBlocks heap_blocks;
// The adviser asks only about large blocks, and following the others would slow programs.
const size_t least_noted = std::getenv(kAdviseVariable) != nullptr ? 16 << 10 : 0;
const bool sets_traps = std::getenv(kTrapsVariable) != nullptr;
std::atomic<OnFree> on_free{nullptr};
std::atomic<OnFree> on_move{nullptr};
std::atomic<OnIo> on_io{nullptr};
std::atomic<void*> opencl{nullptr};  // The library that the program uses.
std::atomic<const cl_icd_dispatch*> table{nullptr};

Dlsym real_dlsym() {
  static std::atomic<void*> found{nullptr};
  for (const char* version :
       {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.4", "GLIBC_2.0"}) {
    if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<Dlsym>(found.load());
}

template <class Function>
Function next_of(std::atomic<void*>& found, const char* name) {
  if (found == nullptr) found = real_dlsym()(RTLD_NEXT, name);
  return reinterpret_cast<Function>(found.load());
}

// The library that holds the address, which then stays loaded.
void* library_at(const void* address) {
  Dl_info info;
  if (address == nullptr || dladdr(address, &info) == 0) return nullptr;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void* own_function(const char* name);

void* opencl_behind(void* handle) {
  void* function = real_dlsym()(handle, "clFinish");
  return function != own_function("clFinish") ? library_at(function) : nullptr;
}

void* open_layer() {
  Dl_info self;
  char path[PATH_MAX + sizeof ZCOPY_LAYER_FILE];
  if (dladdr(&table, &self) == 0 || realpath(self.dli_fname, path) == nullptr) return nullptr;
  std::memcpy(std::strrchr(path, '/') + 1, ZCOPY_LAYER_FILE, sizeof ZCOPY_LAYER_FILE);
  return dlopen(path, RTLD_LAZY);
}

// By the first call that takes a handle, a loader with layers has installed ours.
const cl_icd_dispatch* attach(const void* caller) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static cl_icd_dispatch library;
  pthread_mutex_lock(&mutex);
  if (opencl == nullptr) opencl = opencl_behind(RTLD_NEXT);
  // A Python module's libraries are not in the global scope.
  if (opencl == nullptr) opencl = opencl_behind(library_at(caller));
  if (opencl != nullptr && table == nullptr) {
#define ZCOPY_FIND(name) \
  library.name = reinterpret_cast<decltype(library.name)>(real_dlsym()(opencl, #name));
    ZCOPY_HOOKED_FUNCTIONS(ZCOPY_FIND)
    ZCOPY_CALLED_FUNCTIONS(ZCOPY_FIND)
    void* layer = open_layer();
    if (layer == nullptr) std::fprintf(stderr, "zcopy: the layer did not load: %s\n", dlerror());
    table = layer == nullptr ? &library
                             : reinterpret_cast<decltype(&zcopy_layer_interpose)>(
                                   real_dlsym()(layer, "zcopy_layer_interpose"))(&library);
  }
  pthread_mutex_unlock(&mutex);
  return table;
}

}  // namespace

#define ZCOPY_FORWARD(name)                                                                 \
  ZCOPY_INTERPOSE(uintptr_t, name, ZCOPY_WORDS(uintptr_t)) {                                \
    const cl_icd_dispatch* to = table;                                                      \
    if (to == nullptr) to = attach(__builtin_return_address(0));                            \
    if (to == nullptr) return CL_INVALID_OPERATION;                                         \
    return reinterpret_cast<AnyFunction>(reinterpret_cast<void*>(to->name))(ZCOPY_WORDS()); \
  }
ZCOPY_HOOKED_FUNCTIONS(ZCOPY_FORWARD)

namespace {

void* own_function(const char* name) {
#define ZCOPY_MATCH(function) \
  if (std::strcmp(name, #function) == 0) return reinterpret_cast<void*>(own_##function);
  ZCOPY_HOOKED_FUNCTIONS(ZCOPY_MATCH)
  return nullptr;
}

// A driver's handles work with any loader, so calls through a second one can take the first one's
// way. The first may itself be a shim that looks its functions up in another.
bool is_second_loader(void* function, const void* caller) {
  Dl_info info;
  return dladdr(function, &info) != 0 && std::strstr(info.dli_fname, "libOpenCL") != nullptr &&
         library_at(caller) != opencl;
}

// What to give a program that looks a function up in an OpenCL library, or null for the truth.
[[gnu::noinline]] void* substitute(void* handle, const char* name, const void* caller) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || std::strncmp(name, "cl", 2) != 0)
    return nullptr;
  void* own = own_function(name);
  if (own == nullptr && std::strcmp(name, "clGetPlatformIDs") != 0) return nullptr;
  void* library = opencl_behind(handle);
  if (library != nullptr && table == nullptr) opencl = library;
  void* real = library != nullptr ? real_dlsym()(handle, name) : nullptr;
  return real != nullptr && (library == opencl || is_second_loader(real, caller)) ? own : nullptr;
}

#define ZCOPY_ALLOCATOR(X) \
  X(malloc)                \
  X(calloc) X(realloc) X(aligned_alloc) X(memalign) X(posix_memalign) X(free) X(malloc_usable_size)

struct Allocator {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ZCOPY_MEMBER(name) decltype(&::name) name;
  ZCOPY_ALLOCATOR(ZCOPY_MEMBER)
  bool is_glibcs;
} next_allocator;

// All are looked up at the first call of any, before the program has threads. A later dlsym could
// run within dlerror, and free the message that it is working on. Returns false to a call that
// comes from the lookup itself, which older versions of glibc make and can do without.
bool has_allocator() {
  static bool is_looking = false;
  if (next_allocator.malloc_usable_size != nullptr) return true;
  if (is_looking) return false;
  is_looking = true;
#define ZCOPY_LOOK_UP(name) \
  next_allocator.name = reinterpret_cast<decltype(&::name)>(real_dlsym()(RTLD_NEXT, #name));
  ZCOPY_ALLOCATOR(ZCOPY_LOOK_UP)
  next_allocator.is_glibcs =
      real_dlsym()(RTLD_NEXT, "__libc_malloc") == real_dlsym()(RTLD_NEXT, "malloc");
  return true;
}

size_t capacity_of(void* block) { return next_allocator.malloc_usable_size(block); }

void* noted(void* block, size_t bytes) {
  if (block != nullptr && bytes >= least_noted)
    heap_blocks.add(std::bit_cast<uintptr_t>(block), capacity_of(block), bytes);
  return block;
}

// A sanitizer's allocator looks at who calls it, so any other than glibc's is reached by a jump.
template <class Call>
[[gnu::always_inline]] inline void* allocate(size_t bytes, Call call) {
  if (!has_allocator()) return nullptr;
  if (!next_allocator.is_glibcs) return call();
  return noted(call(), bytes);
}

// Returns the bytes that were asked for, or 0.
size_t forget(void* block) {
  return block != nullptr && next_allocator.is_glibcs
             ? heap_blocks.remove(std::bit_cast<uintptr_t>(block), capacity_of(block))
             : 0;
}

}  // namespace

// What dlsym finds depends on who calls it, so the last call must be compiled as a jump.
ZCOPY_INTERPOSE(void*, dlsym, void* handle, const char* name) {
  if (void* own = substitute(handle, name, __builtin_return_address(0))) return own;
  return real_dlsym()(handle, name);
}

ZCOPY_INTERPOSE(void*, malloc, size_t bytes) {
  return allocate(bytes, [=] { return next_allocator.malloc(bytes); });
}

ZCOPY_INTERPOSE(void*, calloc, size_t count, size_t bytes) {
  return allocate(count * bytes, [=] { return next_allocator.calloc(count, bytes); });
}

ZCOPY_INTERPOSE(void*, aligned_alloc, size_t alignment, size_t bytes) {
  return allocate(bytes, [=] { return next_allocator.aligned_alloc(alignment, bytes); });
}

ZCOPY_INTERPOSE(void*, memalign, size_t alignment, size_t bytes) {
  return allocate(bytes, [=] { return next_allocator.memalign(alignment, bytes); });
}

ZCOPY_INTERPOSE(int, posix_memalign, void** block, size_t alignment, size_t bytes) {
  if (!has_allocator()) return ENOMEM;
  if (!next_allocator.is_glibcs) return next_allocator.posix_memalign(block, alignment, bytes);
  const int error = next_allocator.posix_memalign(block, alignment, bytes);
  if (error == 0) noted(*block, bytes);
  return error;
}

ZCOPY_INTERPOSE(void*, realloc, void* block, size_t bytes) {
  if (const OnFree report = on_move; report != nullptr && block != nullptr && has_allocator())
    report(block, capacity_of(block));
  forget(block);
  return allocate(bytes, [=] { return next_allocator.realloc(block, bytes); });
}

// Whoever asks may use all of it.
ZCOPY_INTERPOSE(size_t, malloc_usable_size, void* block) {
  if (!has_allocator()) return 0;
  if (forget(block) > 0) noted(block, capacity_of(block));
  return capacity_of(block);
}

ZCOPY_INTERPOSE(void, free, void* block) {
  if (block == nullptr || !has_allocator()) return;
  const OnFree report = on_free;
  // A sanitizer's allocator cannot be asked about a block while it starts.
  const size_t capacity = report != nullptr || next_allocator.is_glibcs ? capacity_of(block) : 0;
  if (capacity >= least_noted) {
    if (report != nullptr) report(block, capacity);
    forget(block);
  }
  next_allocator.free(block);
}

ZCOPY_INTERPOSE(int, munmap, void* block, size_t bytes) {
  static std::atomic<void*> found{nullptr};
  if (const OnFree report = on_free) report(block, bytes);
  return next_of<int (*)(void*, size_t)>(found, "munmap")(block, bytes);
}

// The last parameter counts only with MREMAP_FIXED.
ZCOPY_INTERPOSE(void*, mremap, void* block, size_t bytes, size_t wanted, int flags, void* place) {
  static std::atomic<void*> found{nullptr};
  if (const OnFree report = on_move) report(block, bytes);
  using Remap = void* (*)(void*, size_t, size_t, int, ...);
  return next_of<Remap>(found, "mremap")(block, bytes, wanted, flags, place);
}

// A system call fails on a trapped page, where the program's own code would raise a signal.
#define ZCOPY_IO(name, block, bytes, fills)                                           \
  ZCOPY_INTERPOSE(uintptr_t, name, ZCOPY_IO_WORDS(uintptr_t)) {                       \
    static std::atomic<void*> found{nullptr};                                         \
    if (const OnIo report = on_io) report(std::bit_cast<void*>(block), bytes, fills); \
    return next_of<decltype(&own_##name)>(found, #name)(ZCOPY_IO_WORDS());            \
  }
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ZCOPY_IO_WORDS(T) T a0, T a1, T a2, T a3, T a4, T a5
ZCOPY_IO(read, a1, a2, true)
ZCOPY_IO(__read_chk, a1, a2, true)
ZCOPY_IO(pread64, a1, a2, true)
ZCOPY_IO(pread, a1, a2, true)
ZCOPY_IO(recv, a1, a2, true)
ZCOPY_IO(fread, a0, (a1 * a2), true)
ZCOPY_IO(__fread_chk, a0, (a2 * a3), true)
ZCOPY_IO(write, a1, a2, false)
ZCOPY_IO(pwrite64, a1, a2, false)
ZCOPY_IO(pwrite, a1, a2, false)
ZCOPY_IO(send, a1, a2, false)
ZCOPY_IO(fwrite, a0, (a1 * a2), false)

ZCOPY_INTERPOSE(ssize_t, writev, int fd, const iovec* parts, int count) {
  static std::atomic<void*> found{nullptr};
  const OnIo report = on_io;
  for (int i = 0; report != nullptr && parts != nullptr && i < count; ++i)
    report(parts[i].iov_base, parts[i].iov_len, false);
  return next_of<decltype(&own_writev)>(found, "writev")(fd, parts, count);
}

// A trap would kill a thread that has blocked its signal.
#define ZCOPY_KEEP_TRAPS(name)                                                    \
  ZCOPY_INTERPOSE(int, name, int how, const sigset_t* wanted, sigset_t* before) { \
    static std::atomic<void*> found{nullptr};                                     \
    sigset_t signals;                                                             \
    if (sets_traps && wanted != nullptr && how != SIG_UNBLOCK) {                  \
      signals = *wanted;                                                          \
      sigdelset(&signals, SIGSEGV);                                               \
      wanted = &signals;                                                          \
    }                                                                             \
    return next_of<decltype(&own_##name)>(found, #name)(how, wanted, before);     \
  }
ZCOPY_KEEP_TRAPS(pthread_sigmask)
ZCOPY_KEEP_TRAPS(sigprocmask)

}  // namespace zcopy::watch

void zcopy_preload_on_io(zcopy::watch::OnIo report) { zcopy::watch::on_io = report; }
void zcopy_preload_on_free(zcopy::watch::OnFree report) { zcopy::watch::on_free = report; }
void zcopy_preload_on_move(zcopy::watch::OnFree report) { zcopy::watch::on_move = report; }
uintptr_t zcopy_preload_block_end(uintptr_t address) {
  return zcopy::watch::heap_blocks.end_of(address);
}
