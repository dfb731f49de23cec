#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <windows.h>

#include <cstdio>
#include <random>

#include "common/text.hpp"
#include "os/draft.hpp"
#include "os/os.hpp"

namespace zcopy::os {
namespace {

namespace fs = std::filesystem;
using tools::refuse;
using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::string last_error() {
  return std::system_category().message(static_cast<int>(GetLastError()));
}

std::string to_utf8(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

fs::path from_utf8(std::string_view text) { return std::u8string(text.begin(), text.end()); }

// A writable mapping makes its file that long.
Mapping map_file(HANDLE file, uint64_t bytes, DWORD protection, DWORD access) {
  if (bytes == 0) return nullptr;
  const Handle section(
      CreateFileMappingW(file, nullptr, protection, static_cast<DWORD>(bytes >> 32),
                         static_cast<DWORD>(bytes), nullptr),
      CloseHandle);
  void* view = section ? MapViewOfFile(section.get(), access, 0, 0, 0) : nullptr;
  if (view == nullptr)
    refuse("it cannot be mapped (", last_error(), "); free some space, on an ordinary disk");
  return {static_cast<char*>(view), Unmap{static_cast<size_t>(bytes)}};
}

// Unlike FILE_FLAG_DELETE_ON_CLOSE, this can be taken back. It cannot be set on a mapped file.
bool set_removed_on_close(HANDLE file, bool removed) {
  FILE_DISPOSITION_INFO disposition{static_cast<BOOLEAN>(removed)};
  return SetFileInformationByHandle(file, FileDispositionInfo, &disposition, sizeof disposition) !=
         0;
}

[[noreturn]] void explain_and_exit(std::string_view message, UINT status) {
  std::fwrite(message.data(), 1, message.size(), stderr);
  std::fflush(stderr);
  for (;;) TerminateProcess(GetCurrentProcess(), status);
}

BOOL WINAPI on_interrupt(DWORD /*kind*/) { explain_and_exit(kInterrupted, 130); }
LONG WINAPI on_crash(EXCEPTION_POINTERS* /*details*/) { explain_and_exit(kCrashed, 1); }

// As the C runtime reads it back: backslashes are doubled where a quote follows them.
std::wstring as_one_argument(const std::wstring& word) {
  std::wstring text = L"\"";
  size_t backslashes = 0;
  for (const wchar_t c : word) {
    if (c == L'"') text.append(backslashes + 1, L'\\');
    backslashes = c == L'\\' ? backslashes + 1 : 0;
    text += c;
  }
  return text.append(backslashes, L'\\') + L'"';
}

}  // namespace

void Unmap::operator()(char* address) const { UnmapViewOfFile(address); }

Mapping map_privately(const fs::path& path) {
  const Handle file(
      CreateFileW(path.c_str(), GENERIC_READ, kShareAll, nullptr, OPEN_EXISTING, 0, nullptr),
      CloseHandle);
  LARGE_INTEGER size{};
  if (file.get() == INVALID_HANDLE_VALUE || GetFileSizeEx(file.get(), &size) == 0)
    refuse("it cannot be opened (", last_error(), "); check the path");
  return map_file(file.get(), size.QuadPart, PAGE_WRITECOPY, FILE_MAP_COPY);
}

void allow_writes(const Mapping& /*mapping*/) {}

Mapping map_zeros(size_t bytes) {
  return map_file(INVALID_HANDLE_VALUE, bytes, PAGE_READWRITE, FILE_MAP_WRITE);
}

bool names_open_stream(const fs::path& /*path*/) { return false; }

struct Draft::State {
  fs::path place;
  fs::path temporary;
  Handle file{nullptr, CloseHandle};
  Mapping mapping;
};

Draft::Draft(const fs::path& place, size_t bytes) : state_(std::make_unique<State>()) {
  if (fs::exists(place) && !fs::is_regular_file(place))
    refuse("it is not a regular file; name a file to write");
  state_->place = place;
  state_->temporary =
      place.parent_path() / tools::text(".zcopy-", std::random_device()(), GetCurrentProcessId());
  HANDLE file = CreateFileW(state_->temporary.c_str(), GENERIC_READ | GENERIC_WRITE | DELETE,
                            kShareAll, nullptr, CREATE_NEW, 0, nullptr);
  if (file == INVALID_HANDLE_VALUE)
    refuse("it cannot be created (", last_error(), "); name a file in a writable folder");
  state_->file.reset(file);
  if (!set_removed_on_close(file, true)) {
    const std::string cause = last_error();
    DeleteFileW(state_->temporary.c_str());
    refuse("it cannot be made temporary (", cause, "); name a file on an ordinary disk");
  }
  state_->mapping = map_file(file, bytes, PAGE_READWRITE, FILE_MAP_WRITE);
}

Draft::~Draft() = default;

char* Draft::data() const { return state_->mapping.get(); }

void Draft::write_to_disk() const {
  // The first only starts the writes.
  if (FlushViewOfFile(data(), 0) == 0 || FlushFileBuffers(state_->file.get()) == 0)
    refuse("it cannot be written (", last_error(), "); check the disk");
}

void Draft::take_place() {
  state_->mapping.reset();
  if (!set_removed_on_close(state_->file.get(), false))
    refuse("it cannot be kept (", last_error(), "); check the disk");
  state_->file.reset();
  const DWORD how = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  if (MoveFileExW(state_->temporary.c_str(), state_->place.c_str(), how) == 0) {
    const std::string cause = last_error();
    DeleteFileW(state_->temporary.c_str());
    refuse("it cannot be given its name (", cause, "); close the programs that use it");
  }
}

void prepare_process() {}

std::shared_ptr<void> mute_standard_output() {
  const int stream = _fileno(stdout);
  const int kept = _dup(stream);
  if (kept < 0) return nullptr;
  std::fflush(stdout);
  if (const int sink = _open("NUL", _O_WRONLY); sink >= 0) {
    _dup2(sink, stream);
    _close(sink);
  }
  return {nullptr, [stream, kept](void*) {
            std::fflush(stdout);
            _dup2(kept, stream);
            _close(kept);
          }};
}

std::vector<std::string> arguments(int /*argc*/, char** /*argv*/) {
  int count = 0;
  const std::unique_ptr<wchar_t*, decltype(&LocalFree)> wide(
      CommandLineToArgvW(GetCommandLineW(), &count), LocalFree);
  std::vector<std::string> words(count);
  for (int i = 0; i < count; ++i) words[i] = to_utf8(wide.get()[i]);
  return words;
}

int run_self(const std::vector<std::string>& words) {
  std::wstring self(UNICODE_STRING_MAX_CHARS, L'\0');
  self.resize(GetModuleFileNameW(nullptr, self.data(), static_cast<DWORD>(self.size())));
  std::wstring line = as_one_argument(self);
  for (const std::string& word : words) line += L" " + as_one_argument(from_utf8(word).wstring());
  // The child inherits this, so that its crash opens no dialog.
  SetErrorMode(SEM_NOGPFAULTERRORBOX);
  const intptr_t status = _wspawnl(_P_WAIT, self.c_str(), line.c_str(), nullptr);
  return status >= 0 && status < 128 ? static_cast<int>(status) : 255;
}

std::shared_ptr<void> guard_against_crashes() {
  SetConsoleCtrlHandler(on_interrupt, TRUE);
  return {nullptr, [before = SetUnhandledExceptionFilter(on_crash)](void*) {
            SetConsoleCtrlHandler(on_interrupt, FALSE);
            SetUnhandledExceptionFilter(before);
          }};
}

}  // namespace zcopy::os
