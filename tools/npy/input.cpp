#include "npy/input.hpp"

#include <algorithm>
#include <cstring>

#include "common/text.hpp"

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
    file_ = os::map_privately(path);
    header_ = parse_header({file_.get(), file_ ? file_.get_deleter().bytes : 0});
    convert();
  } catch (const std::runtime_error& error) {
    refuse(path.string(), ": ", error.what());
  }
}

void Input::convert() {
  const size_t bytes = header_.data_bytes();
  const bool transposed = header_.fortran_order &&
                          std::ranges::count_if(header_.shape, [](size_t n) { return n > 1; }) > 1;
  if (bytes == 0 || (!transposed && !header_.swapped)) return;

  const char* from = data();
  converted_ = os::map_zeros(bytes);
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
