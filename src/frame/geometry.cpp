#include "frame/geometry.hpp"

#include <array>
#include <charconv>

#include "base/error.hpp"
#include "frame/modifiers.hpp"
#include "system/system.hpp"

namespace zcopy::core {
namespace {

constexpr uint64_t kMostPixels = 65536;
constexpr uint64_t kMostPitch = INT32_MAX;

void check_frame(const zcopy_frame_layout& layout) {
  if (layout.modifier != 0) {
    std::array<char, 17> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size(), layout.modifier, 16);
    fail(ZCOPY_ERROR_UNSUPPORTED, "the frame's layout, of modifier 0x", digits.data(), ", is ",
         name_of_modifier(layout.modifier),
         ", and kernels need plain rows; ask the producer for DRM_FORMAT_MOD_LINEAR");
  }
  if (find_pixel_kind(layout.format) == nullptr) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, static_cast<unsigned>(layout.format),
         " is not a pixel format; pass a ZCOPY_PIXELS_ constant");
  }
  if (layout.format == ZCOPY_PIXELS_OTHER) {
    if ((layout.crop_x | layout.crop_y | layout.crop_width | layout.crop_height) != 0 ||
        layout.planes[0].row_bytes == 0) {
      fail(ZCOPY_ERROR_INVALID_ARGUMENT,
           "the frame has no pixel format; set one, or give each plane's row_bytes and rows and no "
           "crop");
    }
    return;
  }
  if (layout.width - 1 >= kMostPixels || layout.height - 1 >= kMostPixels) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a frame cannot be ", layout.width, " by ", layout.height,
         " pixels; give from 1 to ", kMostPixels, " each");
  }
  if (layout.crop_x >= layout.width || layout.crop_width > layout.width - layout.crop_x ||
      layout.crop_y >= layout.height || layout.crop_height > layout.height - layout.crop_y) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, "a crop of ", layout.crop_width, " by ", layout.crop_height,
         " at ", layout.crop_x, ", ", layout.crop_y, " reaches outside the frame of ", layout.width,
         " by ", layout.height, "; give it in pixels");
  }
}

bool names_memory(const zcopy_plane_layout& plane) {
  return plane.buffer != nullptr || plane.ptr != nullptr || plane.fd >= 0;
}

// The first plane that names the same memory as this one does, or as the one before it.
size_t source_of(const zcopy_frame_layout& layout, size_t index) {
  while (index > 0 && !names_memory(layout.planes[index])) --index;
  const zcopy_plane_layout& mine = layout.planes[index];
  if (!names_memory(mine) || (mine.buffer != nullptr && mine.ptr != nullptr)) {
    fail(names_memory(mine) ? ZCOPY_ERROR_INVALID_ARGUMENT : ZCOPY_ERROR_NULL_POINTER, "plane ",
         index,
         " needs exactly one of buffer, ptr and fd; start from ZCOPY_FRAME_LAYOUT_INIT, and set "
         "one");
  }
  const auto* first = std::ranges::find_if(layout.planes, [&](const zcopy_plane_layout& other) {
    return other.buffer == mine.buffer && other.ptr == mine.ptr &&
           (mine.buffer != nullptr || mine.ptr != nullptr || is_same_file(other.fd, mine.fd));
  });
  return static_cast<size_t>(first - std::begin(layout.planes));
}

// `top` is the offset of the top row.
Layout placed(size_t index, uint64_t top, uint64_t row_bytes, uint64_t count, int64_t pitch) {
  const uint64_t distance = pitch < 0 ? 0 - static_cast<uint64_t>(pitch) : pitch;
  if (count - 1 >= kMostPixels || distance > kMostPitch || distance < row_bytes) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "plane ", index, " cannot have ", count, " rows of ",
         row_bytes, " bytes with a pitch of ", pitch,
         "; give the pitch in bytes, and at least as large as a row");
  }
  const uint64_t above = pitch < 0 ? (count - 1) * distance : 0;
  const uint64_t span = count * distance;
  if (above > top || span > SIZE_MAX || top - above > SIZE_MAX - span) {
    fail(ZCOPY_ERROR_OUT_OF_RANGE, "the rows of plane ", index,
         " reach outside its memory; its offset is the top row's, also if the pitch is negative");
  }
  return {static_cast<size_t>(top - above), static_cast<size_t>(row_bytes),
          static_cast<size_t>(count), static_cast<size_t>(distance)};
}

size_t divided_up(size_t value, size_t by) { return (value + by - 1) / by; }

Layout cropped(const zcopy_frame_layout& layout, const PlaneKind& kind,
               const PlaneGeometry& plane) {
  if (layout.crop_x % kind.across != 0 || layout.crop_y % kind.down != 0) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a crop at ", layout.crop_x, ", ", layout.crop_y,
         " would split pixels that share their chroma in ", name_of_pixels(layout.format),
         "; start it at even numbers");
  }
  const size_t width = layout.crop_width != 0 ? layout.crop_width : layout.width - layout.crop_x;
  const size_t height =
      layout.crop_height != 0 ? layout.crop_height : layout.height - layout.crop_y;
  const size_t count = divided_up(height, kind.down);
  const size_t skipped = layout.crop_y / kind.down;
  const Range lowest =
      plane.whole.row(plane.whole.bottom_up ? plane.whole.rows - skipped - count : skipped);
  return {lowest.offset + layout.crop_x / kind.across * kind.element_bytes,
          divided_up(width, kind.across) * kind.element_bytes, count, plane.whole.pitch,
          plane.whole.bottom_up};
}

// As in V4L2, a later plane's rows have room for as many pixels as the first plane's.
size_t inherited_pitch(zcopy_pixel_format format, const PlaneKind& kind,
                       const Layout& first_plane) {
  const PlaneKind& first = find_pixel_kind(format)->planes[0];
  return static_cast<size_t>(uint64_t{first_plane.pitch} * kind.element_bytes * first.across /
                             (first.element_bytes * kind.across));
}

PlaneGeometry next_plane(const zcopy_frame_layout& layout, const PlaneKind& kind,
                         const std::vector<PlaneGeometry>& earlier) {
  const size_t index = earlier.size();
  const zcopy_plane_layout& given = layout.planes[index];
  const bool is_other = layout.format == ZCOPY_PIXELS_OTHER;
  const size_t row_bytes =
      is_other ? given.row_bytes : divided_up(layout.width, kind.across) * kind.element_bytes;
  const size_t count = is_other ? given.rows : divided_up(layout.height, kind.down);
  int64_t pitch = given.pitch;
  if (pitch == 0) {
    const bool inherits = index > 0 && !is_other;
    const size_t inherited = inherits ? inherited_pitch(layout.format, kind, earlier[0].whole) : 0;
    pitch = static_cast<int64_t>(std::min<uint64_t>(std::max(inherited, row_bytes), INT64_MAX));
    if (inherits && earlier[0].whole.bottom_up) pitch = -pitch;
  }
  const size_t source = source_of(layout, index);
  const uint64_t base = address_of(layout.planes[source].ptr);
  Layout whole;
  if (!names_memory(given) && given.offset == 0) {
    const Layout& last = earlier.back().whole;
    // It starts at its lowest row, whichever way the rows run. A pitch with no absolute value is
    // left for placed() to refuse.
    const int64_t distance = pitch < -static_cast<int64_t>(kMostPitch) ? pitch : std::abs(pitch);
    whole = placed(index, last.padded_span().end(), row_bytes, count, distance);
  } else {
    whole = placed(index, given.offset <= UINT64_MAX - base ? base + given.offset : UINT64_MAX,
                   row_bytes, count, pitch);
  }
  whole.bottom_up = pitch < 0;
  PlaneGeometry plane{source, whole, whole, kind.format, kind.element_bytes};
  if (!is_other) plane.crop = cropped(layout, kind, plane);
  return plane;
}

}  // namespace

std::vector<PlaneGeometry> geometry_of(const zcopy_frame_layout& layout) {
  check_frame(layout);
  std::vector<PlaneGeometry> planes;
  if (layout.format == ZCOPY_PIXELS_OTHER) {
    while (planes.size() < ZCOPY_MOST_PLANES && layout.planes[planes.size()].row_bytes > 0)
      planes.push_back(next_plane(layout, {}, planes));
  }
  for (const PlaneKind& kind : find_pixel_kind(layout.format)->planes) {
    if (kind.element_bytes > 0) planes.push_back(next_plane(layout, kind, planes));
  }
  for (size_t b = 0; b < planes.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      const bool in_one_space =
          planes[a].source == planes[b].source || (layout.planes[planes[a].source].ptr != nullptr &&
                                                   layout.planes[planes[b].source].ptr != nullptr);
      if (in_one_space && planes[a].whole.overlaps(planes[b].whole)) {
        fail(ZCOPY_ERROR_OVERLAP, "planes ", a, " and ", b, " overlap: the first spans ",
             planes[a].whole.span().bytes, " bytes, and the second starts ",
             static_cast<ptrdiff_t>(planes[b].whole.offset - planes[a].whole.offset),
             " bytes after it does; check their offsets and pitches");
      }
    }
  }
  return planes;
}

}  // namespace zcopy::core
