// What an imitated driver can learn of a program's pages.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace zcopy::test {

struct PageKind {
  bool has_file = false;  // Shared memory counts.
  bool is_writable = true;
};

inline PageKind page_kind_at(uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (std::stoull(line.substr(line.find('-') + 1), nullptr, 16) > address)
      return {line.find(" /") != std::string::npos, line[line.find(' ') + 2] == 'w'};
  }
  return {};
}

}  // namespace zcopy::test
