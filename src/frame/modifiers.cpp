#include "frame/modifiers.hpp"

namespace zcopy::core {

// As in Linux's drm_fourcc.h. The top byte is the vendor.
const char* name_of_modifier(uint64_t modifier) {
  const uint64_t code = modifier & (UINT64_MAX >> 8);
  switch (modifier >> 56) {
    case 0:
      return code == UINT64_MAX >> 8 ? "not stated (DRM_FORMAT_MOD_INVALID)" : "unknown";
    case 1:
      if (code == 1) return "Intel's X tiling";
      if (code == 2) return "Intel's Y tiling";
      if (code == 3) return "Intel's Yf tiling";
      if (code == 9) return "Intel's Tile 4";
      return "Intel's compressed tiling (CCS)";
    case 2:
      return "AMD's tiling";
    case 3:
      return "NVIDIA's tiled or block-linear one";
    case 4:
      return "Samsung's tiling";
    case 5:
      return code == 1 ? "Qualcomm's compressed one (UBWC)" : "Qualcomm's tiling";
    case 6:
      return "Vivante's tiling";
    case 7:
      return code % 256 >= 2 && code % 256 <= 5 ? "Broadcom's columns (SAND)" : "Broadcom's tiling";
    case 8:
      if (code >> 52 == 0) return "Arm's compressed one (AFBC)";
      if (code >> 52 == 2) return "Arm's compressed one (AFRC)";
      return "Arm's tiling";
    case 9:
      return "Allwinner's tiling";
    case 10:
      return "Amlogic's compressed one";
    default:
      return "unknown";
  }
}

}  // namespace zcopy::core
