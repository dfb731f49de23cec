// What the reader of GGUF has in common with the cache, which writes that format.
#pragma once

#include <array>

#include "weights/formats/contents.hpp"

namespace zcopy::weights {

// The types of values.
inline constexpr uint32_t kGgufUint32 = 4;
inline constexpr uint32_t kGgufText = 8;

inline constexpr std::string_view kGgufAlignmentKey = "general.alignment";

// What a cache file says of itself, for people.
inline constexpr const char* kCacheModelKey = "zcopy.cache.model";
inline constexpr const char* kCacheLayoutKey = "zcopy.cache.layout";
inline constexpr const char* kCacheDeviceKey = "zcopy.cache.device";
inline constexpr std::array kCacheLabelKeys{kCacheModelKey, kCacheLayoutKey, kCacheDeviceKey};

}  // namespace zcopy::weights
