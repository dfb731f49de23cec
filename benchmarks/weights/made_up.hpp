// A GGUF file of random Q4_0 weights, in layers with the shapes of a Llama of that width.
#pragma once

#include <algorithm>
#include <fstream>
#include <random>

#include "common/text.hpp"
#include "weights/formats/contents.hpp"

namespace zcopy::bench {

inline void write_made_up_model(const std::string& path, uint64_t least_bytes, uint64_t width) {
  using weights::little_endian;
  constexpr uint32_t kFloat32 = 0;
  constexpr uint32_t kQ4 = 2;
  std::string list;
  uint64_t count = 0;
  uint64_t bytes = 0;
  const auto add = [&](uint32_t type, uint64_t rows) {
    list += weights::with_length(tools::text("tensor.", count++)) + little_endian<uint32_t>(2) +
            little_endian(width) + little_endian(rows) + little_endian(type) + little_endian(bytes);
    bytes += weights::round_up(type == kQ4 ? rows * width / 32 * 18 : rows * width * 4, 32);
  };
  while (bytes < least_bytes) {
    add(kFloat32, 1);
    for (int i = 0; i < 4; ++i) add(kQ4, width);
    add(kFloat32, 1);
    for (int i = 0; i < 3; ++i) add(kQ4, width * 43 / 16);
  }
  std::string header = "GGUF" + little_endian<uint32_t>(3) + little_endian(count) +
                       little_endian<uint64_t>(0) + list;
  header.resize(weights::round_up(header.size(), 32));

  std::ofstream file(path, std::ios::binary);
  file << header;
  std::mt19937_64 random(1);
  std::vector<uint64_t> chunk(1 << 17);
  std::ranges::generate(chunk, std::ref(random));
  for (uint64_t done = 0; done < bytes; done += 8 * chunk.size()) {
    chunk[random() % chunk.size()] = random();
    file.write(reinterpret_cast<const char*>(chunk.data()),
               static_cast<std::streamsize>(std::min<uint64_t>(8 * chunk.size(), bytes - done)));
  }
  if (!file.flush()) tools::refuse(path, " cannot be written");
}

}  // namespace zcopy::bench
