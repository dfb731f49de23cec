#include "weights/file_reader.hpp"

#include <array>

namespace zcopy::weights {
namespace {

// No child process inherits the stream, and its offsets have 64 bits.
#ifdef _WIN32
std::FILE* open_stream(const std::filesystem::path& path) { return _wfopen(path.c_str(), L"rbN"); }
int seek_stream(std::FILE* stream, int64_t to, int from) { return _fseeki64(stream, to, from); }
int64_t tell_stream(std::FILE* stream) { return _ftelli64(stream); }
#else
std::FILE* open_stream(const std::filesystem::path& path) { return std::fopen(path.c_str(), "re"); }
int seek_stream(std::FILE* stream, int64_t to, int from) { return fseeko(stream, to, from); }
int64_t tell_stream(std::FILE* stream) { return ftello(stream); }
#endif

constexpr const char* kUnreadable = "cannot be read; check the disk";

}  // namespace

FileReader::FileReader(std::string file_path) : Reader(std::move(file_path)) {
  // Opening a pipe would block.
  std::error_code error;
  if (!std::filesystem::is_regular_file(path_of(path), error)) {
    refuse("cannot be opened as a file (", error ? error.message() : "it is not a regular one",
           "); check the path");
  }
  stream_.reset(open_stream(path_of(path)));
  if (!stream_) refuse("cannot be opened; check its permissions");
  if (seek_stream(stream_.get(), 0, SEEK_END) != 0) refuse(kUnreadable);
  size = static_cast<uint64_t>(tell_stream(stream_.get()));
  stream_position_ = size;
}

int FileReader::descriptor() const { return fileno(stream_.get()); }

void FileReader::read_at(uint64_t position, char* to, uint64_t bytes) {
  if (position != stream_position_) move_stream_to(position);
  const size_t got = std::fread(to, 1, static_cast<size_t>(bytes), stream_.get());
  stream_position_ = position + got;
  if (got != bytes) refuse(kUnreadable);
}

void FileReader::move_stream_to(uint64_t position) {
  // A seek is a system call, and a vocabulary has many short texts to pass over.
  std::array<char, 256> passed;
  if (position > stream_position_ && position - stream_position_ <= passed.size()) {
    read_at(stream_position_, passed.data(), position - stream_position_);
  } else if (seek_stream(stream_.get(), static_cast<int64_t>(position), SEEK_SET) != 0) {
    refuse(kUnreadable);
  }
}

}  // namespace zcopy::weights
