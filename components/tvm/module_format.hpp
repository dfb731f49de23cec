// Reads the bytes in which TVM saves an OpenCL module.
//
// They are a format name, a table of kernels and the source. Counts and lengths are 64 bits. A
// kernel is its name twice, then lists of argument types, of launch tags and of 32-bit flags.
#pragma once

#include <tvm/ffi/dtype.h>
#include <tvm/ffi/error.h>

#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace zcopy::tvm_plugin {

struct Signature {
  std::vector<DLDataType> arguments;
  std::vector<std::string> launch_tags;  // What the sizes after the arguments mean.
};

class SavedBytes {
 public:
  SavedBytes(std::string_view bytes, const char* if_short) : rest_(bytes), if_short_(if_short) {}

  template <class T>
  T value() {
    T result;
    std::memcpy(&result, take(sizeof result).data(), sizeof result);
    return result;
  }

  std::string text() { return std::string(take(value<uint64_t>())); }

 private:
  std::string_view take(uint64_t bytes) {
    if (bytes > rest_.size()) TVM_FFI_THROW(ValueError) << if_short_;
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string_view rest_;
  const char* if_short_;
};

class SavedModule : SavedBytes {
 public:
  explicit SavedModule(std::string_view bytes)
      : SavedBytes(bytes,
                   "the OpenCL module is cut short or from another version of TVM; compile the "
                   "model again") {
    if (const std::string format = text(); format != "cl") {
      TVM_FFI_THROW(ValueError) << "the module holds OpenCL as '" << format
                                << "'; compile it for the target 'opencl'";
    }
    for (auto count = value<uint64_t>(); count > 0; --count) {
      Signature& kernel = kernels[text()];
      text();
      for (auto n = value<uint64_t>(); n > 0; --n) kernel.arguments.push_back(value<DLDataType>());
      for (auto n = value<uint64_t>(); n > 0; --n) kernel.launch_tags.push_back(text());
      for (auto n = value<uint64_t>(); n > 0; --n) value<int32_t>();
    }
    source = text();
  }

  // TVM writes each kernel as a program of its own, after a line that names it.
  std::string source_of(const std::string& name) const {
    const std::string mark = "// Function: ";
    const size_t start = source.find(mark + name + "\n");
    if (start == std::string::npos) return source;
    return source.substr(start, source.find(mark, start + 1) - start);
  }

  std::map<std::string, Signature> kernels;
  std::string source;
};

}  // namespace zcopy::tvm_plugin
