// A 128-bit hash, for names and checksums. It guards against accidents, not against forgery.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <iomanip>
#include <span>

#include "weights/message.hpp"
#include "weights/system/system.hpp"

namespace zcopy::weights {

class Hash {
 public:
  static constexpr size_t kTextBytes = 32;

  Hash() { XXH3_128bits_reset(&state_); }

  void add_bytes(std::span<const char> bytes) {
    XXH3_128bits_update(&state_, bytes.data(), bytes.size());
  }
  void add(uint64_t number) { add_bytes({reinterpret_cast<const char*>(&number), sizeof number}); }
  // With its length, so that no two lists of texts give the same bytes.
  void add(std::string_view text) {
    add(text.size());
    add_bytes(text);
  }
  void add(const Stamp& stamp) {
    for (const uint64_t number : {stamp.device, stamp.number, stamp.size}) add(number);
    for (const int64_t time : {stamp.written, stamp.changed}) add(static_cast<uint64_t>(time));
  }

  std::string text() const {
    const XXH128_hash_t value = XXH3_128bits_digest(&state_);
    return concat(std::hex, std::setfill('0'), std::setw(16), value.high64, std::setw(16),
                  value.low64);
  }

 private:
  XXH3_state_t state_{};
};

}  // namespace zcopy::weights
