#include "npy/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace zcopy::npy {
namespace {

using tools::refuse;

void copy_to_c_order(const Header& header, const char* from, char* to) {
  const std::vector<size_t>& shape = header.shape;
  const size_t element = header.type->bytes;
  std::vector<size_t> strides(shape.size(), element);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  std::vector<size_t> index(shape.size());
  size_t offset = 0;
  for (const char* end = to + header.data_bytes(); to != end; to += element) {
    std::memcpy(to, from + offset, element);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

Input::Input(const std::filesystem::path& path) {
  try {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (file.fd < 0 || fstat(file.fd, &status) != 0) {
      refuse("it cannot be opened (", std::strerror(errno), "); check the path");
    }
    if (!S_ISREG(status.st_mode)) refuse("it is not a regular file; give the path of a .npy file");
    const auto bytes = static_cast<size_t>(status.st_size);
    file_ = map_file(file.fd, bytes, PROT_READ, MAP_PRIVATE);
    header_ = parse_header({file_.get(), bytes});
    convert();
  } catch (const std::runtime_error& error) {
    refuse(path.string(), ": ", error.what());
  }
}

void Input::make_writable() const {
  if (mprotect(file_.get(), file_.get_deleter().bytes, PROT_READ | PROT_WRITE) != 0) {
    refuse("there is no memory for a private copy of an input; declare its parameter const");
  }
}

void Input::convert() {
  const size_t bytes = header_.data_bytes();
  const bool transposed = header_.fortran_order &&
                          std::ranges::count_if(header_.shape, [](size_t n) { return n > 1; }) > 1;
  if (bytes == 0 || (!transposed && !header_.swapped)) return;

  const char* from = data();
  converted_ = map_file(-1, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  char* to = converted_.get();
  if (transposed) {
    copy_to_c_order(header_, from, to);
  } else {
    std::memcpy(to, from, bytes);
  }
  if (!header_.swapped) return;
  const size_t scalar = header_.type->bytes / header_.type->parts;
  for (size_t at = 0; at < bytes; at += scalar) std::reverse(to + at, to + at + scalar);
}

}  // namespace zcopy::npy
