// The Windows API, without the macros that break standard C++.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <filesystem>

#include "system/system.hpp"

namespace zcopy::core {

inline std::wstring widened(std::string_view utf8) {
  return std::filesystem::path(std::u8string(utf8.begin(), utf8.end())).wstring();
}

inline SYSTEM_INFO system_info() {
  SYSTEM_INFO info{};
  GetSystemInfo(&info);
  return info;
}

}  // namespace zcopy::core
