// The header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace zcopy::npy {

struct Type {
  std::string_view name;  // "float32"
  std::string_view code;  // "f4"
  size_t bytes;
  std::string_view opencl;  // The scalar type in a kernel, or "" if there is none.
  size_t parts;             // Scalars in one element: 2 for complex numbers.
};

// Finds "float32", "f4" or "float". Throws with the list of types.
const Type& type_named(std::string_view name);

struct Header {
  const Type* type = nullptr;
  std::vector<size_t> shape;
  bool fortran_order = false;
  bool swapped = false;  // The byte order is not the host's.
  size_t data_offset = 0;

  // These throw if the shape is too large to address.
  size_t elements() const;
  size_t data_bytes() const;

  std::string description() const;  // "float32 (2, 3)"
};

// Reads the header of a whole file, and checks that its data is all there.
Header parse_header(std::string_view file);

// The bytes that come before data in C order and the host's byte order.
std::string format_header(const Header& header);

}  // namespace zcopy::npy
