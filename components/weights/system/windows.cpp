// Files on Windows. A descriptor is one of the C runtime's.
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <system_error>

#include "weights/system/system.hpp"

namespace zcopy::weights {
namespace {

[[noreturn]] void fail_with(DWORD code) {
  throw std::system_error(static_cast<int>(code), std::system_category());
}

void require(BOOL succeeded) {
  if (succeeded == 0) fail_with(GetLastError());
}

HANDLE handle_of(int fd) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(fd));  // NOLINT(performance-no-int-to-ptr)
}

// Takes the handle over.
int descriptor_of(HANDLE handle) {
  require(handle != INVALID_HANDLE_VALUE);
  const bool is_on_disk = GetFileType(handle) == FILE_TYPE_DISK;
  const int fd =
      is_on_disk ? _open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_NOINHERIT) : -1;
  if (fd >= 0) return fd;
  CloseHandle(handle);
  fail_with(is_on_disk ? ERROR_TOO_MANY_OPEN_FILES : ERROR_BAD_FILE_TYPE);
}

int open_path(const std::filesystem::path& path, DWORD access, DWORD creation) {
  constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  return descriptor_of(CreateFileW(path.c_str(), access, kShareAll, nullptr, creation, 0, nullptr));
}

// Calls ReadFile or WriteFile until all bytes have moved.
template <class Call, class Byte>
void move_all(Call call, int fd, uint64_t position, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(position);
    place.OffsetHigh = static_cast<DWORD>(position >> 32);
    const auto wanted = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 30));
    DWORD moved = 0;
    require(call(handle_of(fd), bytes.data(), wanted, &moved, &place));
    if (moved == 0) fail_with(ERROR_HANDLE_EOF);
    position += moved;
    bytes = bytes.subspan(moved);
  }
}

uint64_t joined(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

}  // namespace

File File::open(const std::filesystem::path& path) {
  return File(open_path(path, GENERIC_READ, OPEN_EXISTING));
}

File File::duplicate(int fd) {
  HANDLE process = GetCurrentProcess();
  HANDLE copy = INVALID_HANDLE_VALUE;
  require(DuplicateHandle(process, handle_of(fd), process, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS));
  return File(descriptor_of(copy));
}

// It has its folder's rights, which under LOCALAPPDATA are the user's alone.
File File::create(const std::filesystem::path& path) {
  return File(open_path(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW));
}

std::optional<File> File::create_unnamed(const std::filesystem::path& /*folder*/) {
  return std::nullopt;
}

File::~File() {
  if (fd_ >= 0) _close(fd_);
}

Stamp File::stamp() const {
  BY_HANDLE_FILE_INFORMATION facts{};
  require(GetFileInformationByHandle(handle_of(fd_), &facts));
  const FILETIME& time = facts.ftLastWriteTime;
  const auto written = static_cast<int64_t>(joined(time.dwHighDateTime, time.dwLowDateTime));
  return {facts.dwVolumeSerialNumber, joined(facts.nFileIndexHigh, facts.nFileIndexLow),
          joined(facts.nFileSizeHigh, facts.nFileSizeLow), written, written};
}

// Windows need not change a file's times for a write through a mapping.
bool File::stamp_shows_writes() const { return false; }
void File::settle() const {}

bool File::has_trusted_owner() const { return true; }

void File::read(uint64_t position, std::span<char> to) const {
  move_all(ReadFile, fd_, position, to);
}

void File::reserve(uint64_t bytes) const {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  require(SetFileInformationByHandle(handle_of(fd_), FileEndOfFileInfo, &end, sizeof end));
}

void File::write(uint64_t position, std::span<const char> from) const {
  move_all(WriteFile, fd_, position, from);
}

void File::write_to_disk() const { require(FlushFileBuffers(handle_of(fd_))); }

// No file here starts without a name.
void File::take_name(const std::filesystem::path& /*path*/) const {
  fail_with(ERROR_NOT_SUPPORTED);
}

std::filesystem::path user_cache_folder() {
  const wchar_t* folder = _wgetenv(L"LOCALAPPDATA");
  return folder != nullptr ? folder : L"";
}

bool errors_go_to_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

}  // namespace zcopy::weights
