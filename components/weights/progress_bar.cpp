// zcopy_progress_bar, which the command uses too.
#include <zcopy/weights.h>

#include <cstdio>
#include <string_view>

#include "weights/system/system.hpp"

zcopy_status zcopy_progress_bar(const char* stage, uint64_t done_bytes, uint64_t all_bytes,
                                void* /*user_data*/) {
  if (stage == nullptr || !zcopy::weights::errors_go_to_terminal()) return ZCOPY_OK;
  // The cursor is left at the line's start, so that a message about a failure covers the bar.
  if (done_bytes >= all_bytes) {
    std::fprintf(stderr, "%48s\r", "");
  } else {
    constexpr std::string_view kFull = "##############################";
    const double share = static_cast<double>(done_bytes) / static_cast<double>(all_bytes);
    std::fprintf(stderr, "%-9.9s [%-30.*s] %3d%%\r", stage, static_cast<int>(share * kFull.size()),
                 kFull.data(), static_cast<int>(share * 100));
  }
  std::fflush(stderr);
  return ZCOPY_OK;
}
