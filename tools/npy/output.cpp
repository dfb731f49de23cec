#include "npy/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

namespace zcopy::npy {
namespace {

using tools::refuse;

// Those of the file that is replaced, or else what a new file would get.
mode_t permissions_for(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
  }
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file; name a .npy file to write");
  if (access(path.c_str(), W_OK) != 0) refuse("it is write-protected; name another file");
  return status.st_mode & 0777;
}

}  // namespace

Output::Output(const std::filesystem::path& path, Header header) : header_(std::move(header)) {
  try {
    path_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    create();
  } catch (const std::runtime_error& error) {
    if (!temporary_.empty()) unlink(temporary_.c_str());
    refuse(path.string(), ": ", error.what());
  }
}

Output::~Output() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void Output::create() {
  const mode_t permissions = permissions_for(path_);
  const std::string prefix = format_header(header_);
  header_.data_offset = prefix.size();
  const size_t bytes = prefix.size() + header_.data_bytes();

  std::string name = path_.parent_path() / ".zcopy-XXXXXX";
  const Descriptor file(mkstemp(name.data()));
  if (file.fd < 0) {
    refuse("it cannot be created (", std::strerror(errno), "); name a file in a writable folder");
  }
  temporary_ = std::move(name);
  fchmod(file.fd, permissions);
  // Reserving the blocks now makes a full disk an error, not a signal in the middle of the kernel.
  if (const int error = posix_fallocate(file.fd, 0, static_cast<off_t>(bytes))) {
    refuse("there is no room for ", bytes, " bytes (", std::strerror(error), "); free some space");
  }
  file_ = map_file(file.fd, bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
  prefix.copy(file_.get(), prefix.size());
}

void Output::sync() const {
  if (msync(file_.get(), file_.get_deleter().bytes, MS_SYNC) != 0) {
    refuse(path_.string(), ": it cannot be written (", std::strerror(errno), "); check the disk");
  }
}

void Output::commit() {
  std::filesystem::rename(temporary_, path_);
  temporary_.clear();
}

}  // namespace zcopy::npy
