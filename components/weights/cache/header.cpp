#include "weights/cache/header.hpp"

#include <algorithm>

#include "weights/cache/hash.hpp"
#include "weights/formats/gguf.hpp"

namespace zcopy::weights {
namespace {

// It is in the hash that names the file, so files of two versions never meet.
constexpr uint32_t kCacheVersion = 1;
constexpr uint32_t kGgufVersion = 3;
constexpr uint32_t kGgmlInt8 = 24;

std::string number_key(std::string_view key, uint64_t value) {
  return with_length(key) + little_endian(kGgufUint32) +
         little_endian(static_cast<uint32_t>(value));
}

std::string text_key(std::string_view key, std::string_view value) {
  return with_length(key) + little_endian(kGgufText) + with_length(value);
}

// ggml allows 63 bytes. A piece that cannot have its tensor's name gets '#' and a number, so no
// name that is kept may have that letter.
std::string name_in_gguf(std::string_view name, size_t number) {
  const bool is_plain =
      std::ranges::all_of(name, [](char letter) { return letter > '#' && letter <= '~'; });
  return is_plain && !name.empty() && name.size() < 64 ? std::string(name) : concat('#', number);
}

}  // namespace

CacheHeader::CacheHeader(const CacheLabels& labels, uint64_t alignment,
                         std::span<const Extent> extents, std::span<const std::string_view> names) {
  constexpr uint64_t kKeys = 7;
  bytes_ = "GGUF" + little_endian(kGgufVersion) + little_endian<uint64_t>(extents.size()) +
           little_endian(kKeys);
  const auto add_hash = [&](std::string_view key) {
    bytes_ += text_key(key, std::string(Hash::kTextBytes, '0'));
    return bytes_.size() - Hash::kTextBytes;
  };
  bytes_ += number_key(kGgufAlignmentKey, alignment);
  bytes_ += number_key("zcopy.cache.version", kCacheVersion);
  source_at_ = add_hash("zcopy.cache.source");
  checksum_at_ = add_hash("zcopy.cache.checksum");
  bytes_ += text_key(kCacheModelKey, labels.model);
  bytes_ += text_key(kCacheLayoutKey, labels.layout);
  bytes_ += text_key(kCacheDeviceKey, labels.device);

  constexpr uint32_t kAxes = 1;
  for (size_t i = 0; i < extents.size(); ++i) {
    bytes_ += with_length(name_in_gguf(names[i], i)) + little_endian(kAxes) +
              little_endian(extents[i].bytes) + little_endian(kGgmlInt8) +
              little_endian(extents[i].offset);
  }
  bytes_.resize(static_cast<size_t>(round_up(bytes_.size(), alignment)));
}

std::string CacheHeader::bytes(const Hashes& hashes) const {
  std::string whole = bytes_;
  hashes.source.copy(&whole[source_at_], Hash::kTextBytes);
  hashes.checksum.copy(&whole[checksum_at_], Hash::kTextBytes);
  return whole;
}

std::optional<CacheHeader::Hashes> CacheHeader::hashes_in(const std::string& found) const {
  Hashes hashes{found.substr(source_at_, Hash::kTextBytes),
                found.substr(checksum_at_, Hash::kTextBytes)};
  if (bytes(hashes) != found) return std::nullopt;
  return hashes;
}

}  // namespace zcopy::weights
