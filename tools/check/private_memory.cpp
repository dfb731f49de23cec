#include "check/private_memory.hpp"

#include <cstdio>
#include <memory>

namespace zcopy::checker {

watch::Spans private_memory_in(const watch::Spans& addresses) {
  if (addresses.empty()) return {};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                             std::fclose);
  if (!maps) return {};
  watch::Spans found;
  watch::Span mapping{};
  char sharing = 0;
  // The lines are sorted, and start like "7f12a000-7f12c000 rw-p".
  while (std::fscanf(maps.get(), "%zx-%zx %*3c%c%*[^\n]", &mapping.begin, &mapping.end, &sharing) ==
         3) {
    if (sharing == 'p') found.add(mapping);
    if (mapping.end >= addresses.hull().end) break;
  }
  return addresses & found;
}

}  // namespace zcopy::checker
