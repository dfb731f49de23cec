// Files on Windows. A descriptor is one of the C runtime's.
#include <fcntl.h>
#include <io.h>

#include <cstdlib>
#include <system_error>

#include "base/error.hpp"
#include "base/finally.hpp"
#include "system/windows/windows.hpp"

namespace zcopy::core {

// The function fails for a descriptor that is not open. Unless the thread has a handler,
// Microsoft's runtime would end the process first.
template <class Function>
static auto perhaps_closed(Function function, int fd) {
#if defined(_MSC_VER) && defined(_UCRT)
  const auto earlier = _set_thread_local_invalid_parameter_handler(
      [](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {});
  const Finally restore([&] { _set_thread_local_invalid_parameter_handler(earlier); });
#endif
  return function(fd);
}

static HANDLE handle_of(int fd) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return fd >= 0 ? reinterpret_cast<HANDLE>(perhaps_closed(_get_osfhandle, fd))
                 : INVALID_HANDLE_VALUE;
}

static int descriptor_of(HANDLE file) {
  return file != INVALID_HANDLE_VALUE
             ? _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_NOINHERIT)
             : -1;
}

static std::string system_message() {
  return std::system_category().message(static_cast<int>(GetLastError()));
}

std::FILE* open_file(const char* path, const char* mode) {
  return _wfopen(widened(path).c_str(), widened(concat(mode, "bN")).c_str());
}

Descriptor Descriptor::open_for_reading(const char* path) {
  HANDLE file = CreateFileW(widened(path).c_str(), GENERIC_READ,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE)
    fail(ZCOPY_ERROR_FILE, "'", path, "' cannot be opened (", system_message(),
         "); check the path");
  Descriptor opened(descriptor_of(file));
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileType(file) != FILE_TYPE_DISK || GetFileInformationByHandle(file, &facts) == 0 ||
      (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    fail(ZCOPY_ERROR_FILE, "'", path, "' is not a regular file; name one");
  }
  return opened;
}

Descriptor Descriptor::duplicate(int fd) {
  Descriptor copy(fd >= 0 ? perhaps_closed(_dup, fd) : -1);
  if (copy.fd_ < 0) fail(ZCOPY_ERROR_FILE, "descriptor ", fd, " cannot be used; pass an open one");
  return copy;
}

Descriptor Descriptor::in_memory(size_t bytes) {
  std::wstring path(MAX_PATH, L'\0');
  GetTempFileNameW(std::filesystem::temp_directory_path().c_str(), L"zcp", 0, path.data());
  Descriptor file(descriptor_of(
      CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_ALWAYS,
                  FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr)));
  if (file.fd_ < 0 || _chsize_s(file.fd_, static_cast<int64_t>(bytes)) != 0)
    fail(ZCOPY_ERROR_FILE, "a temporary file cannot be made (", system_message(), "); check TMP");
  return file;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) _close(fd_);
}

// Windows tells a handle's rights only by refusing what it lacks.
bool Descriptor::is_writable() const { return map(0, 1, true) != nullptr; }

uint64_t Descriptor::size() const {
  LARGE_INTEGER size{};
  if (GetFileSizeEx(handle_of(fd_), &size) == 0)
    fail(ZCOPY_ERROR_FILE, "the descriptor has no size (", system_message(), "); pass a file");
  return static_cast<uint64_t>(size.QuadPart);
}

std::shared_ptr<void> Descriptor::map(uint64_t offset, size_t bytes, bool writable) const {
  const auto skipped = static_cast<size_t>(offset % system_info().dwAllocationGranularity);
  const uint64_t first = offset - skipped;
  HANDLE section = CreateFileMappingW(handle_of(fd_), nullptr,
                                      writable ? PAGE_READWRITE : PAGE_READONLY, 0, 0, nullptr);
  void* view =
      MapViewOfFile(section, writable ? FILE_MAP_WRITE : FILE_MAP_READ,
                    static_cast<DWORD>(first >> 32), static_cast<DWORD>(first), skipped + bytes);
  errno = section != nullptr ? ENOMEM : EACCES;
  if (section != nullptr) CloseHandle(section);
  if (view == nullptr) return nullptr;
  return {static_cast<std::byte*>(view) + skipped, [view](void*) { UnmapViewOfFile(view); }};
}

std::optional<FileId> file_id(int fd) {
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileInformationByHandle(handle_of(fd), &facts) == 0) return std::nullopt;
  return FileId(facts.dwVolumeSerialNumber,
                uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow);
}

}  // namespace zcopy::core
