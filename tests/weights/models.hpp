// Small models in a folder of their own.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <zcopy/weights.hpp>

#include "support/routes.hpp"

namespace zcopy::test {

using Tensors = std::map<std::string, Bytes>;

template <class T = uint64_t>
std::string number(std::type_identity_t<T> value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}
inline std::string text(const std::string& bytes) { return number(bytes.size()) + bytes; }

// Safetensors whose first tensor is `past_page` bytes after the start of a page. A tensor has rows
// of `row_bytes`, if those divide it.
inline std::string safetensors(const Tensors& tensors, size_t past_page = 0, size_t row_bytes = 0) {
  std::string header;
  std::string data;
  for (const auto& [name, bytes] : tensors) {
    const bool has_rows = row_bytes > 0 && bytes.size() % row_bytes == 0;
    header += (header.empty() ? "{\"" : ",\"") + name + R"(":{"dtype":"U8","shape":[)" +
              (has_rows ? std::to_string(bytes.size() / row_bytes) + "," + std::to_string(row_bytes)
                        : std::to_string(bytes.size())) +
              R"(],"data_offsets":[)" + std::to_string(data.size()) + "," +
              std::to_string(data.size() + bytes.size()) + "]}";
    data.append(bytes.begin(), bytes.end());
  }
  header += '}';
  header.resize((header.size() / 4096 + 2) * 4096 + past_page - 8, ' ');
  return text(header) + data;
}

inline std::string read_file(const std::filesystem::path& path) {
  std::string bytes(static_cast<size_t>(std::filesystem::file_size(path)), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

class WithModels : public OnQueue {
 protected:
  explicit WithModels(bool in_order = true) : OnQueue(in_order) {
    std::filesystem::create_directory(folder);
  }
  ~WithModels() override {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  std::string save(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder + "/" + name, std::ios::binary) << bytes;
    return folder + "/" + name;
  }

  // What the device has for a tensor, read through the cl_mem that it shares and by its own.
  Bytes on_device(const Weight& tensor) const {
    Bytes all;
    for (const WeightPiece& piece : tensor.pieces) {
      EXPECT_EQ(piece.first_byte, all.size());
      if (piece.buffer.size() == 0) continue;
      const Bytes shared = copied(piece.mem, piece.offset, piece.buffer.size());
      EXPECT_TRUE(shared == copied(piece.buffer.mem(), 0, piece.buffer.size()));
      all.insert(all.end(), shared.begin(), shared.end());
    }
    return all;
  }

  void expect_tensors(const Weights& weights, const Tensors& expected) const {
    EXPECT_EQ(weights.size(), expected.size());
    for (const auto& [name, bytes] : expected)
      EXPECT_TRUE(on_device(weights[name]) == bytes) << name;
  }

  bool shares_files() const {
    return query_placement(workspace, ZCOPY_MEMORY_FILE, ZCOPY_READ).placement == ZCOPY_IN_PLACE;
  }

  const std::string folder =
      ::testing::TempDir() + "zcopy-models-" + std::to_string(std::random_device()());

 private:
  // By a kernel, since Arm's imports take no commands.
  Bytes copied(cl_mem from, size_t offset, size_t bytes) const {
    static const auto* const program = new cl::Program(tools::build_program(workspace, R"(
        kernel void take(global const uchar* from, global uchar* to, ulong offset) {
          to[get_global_id(0)] = from[offset + get_global_id(0)];
        })"));
    // With one size of group, PoCL builds the kernel once.
    const size_t whole_groups = bytes / 64 * 64;
    const Buffer to = Buffer::allocate(workspace, bytes);
    cl::Kernel kernel(*program, "take");
    kernel.setArg(0, sizeof(cl_mem), &from);
    to.set_kernel_arg(kernel(), 1);
    kernel.setArg(2, cl_ulong{offset});
    if (whole_groups > 0) queue.enqueueNDRangeKernel(kernel, 0, whole_groups, 64);
    queue.enqueueBarrierWithWaitList();
    if (bytes > whole_groups)
      queue.enqueueNDRangeKernel(kernel, whole_groups, bytes - whole_groups, 1);
    return contents(to);
  }
};

}  // namespace zcopy::test
