// An image of some of a buffer's bytes. Where the driver cannot share them it is a copy on the
// device, which runs keep up to date.
#pragma once

#include "driver/device.hpp"
#include "memory/request.hpp"

namespace zcopy::core {

// What a row pitch must be a multiple of for an image to share a buffer, or zero if none can.
size_t shared_image_pitch(const Device& device, size_t pixel_bytes);

struct ImageView {
  HostImage layout;
  size_t offset;  // Of the lowest row in the storage.
  bool bottom_up = false;
  Mem mem{};
  Range sub_buffer{};             // The one that it shares, if any.
  std::string why_staged{};       // Empty if it shares the bytes.
  std::atomic<unsigned> runs{0};  // Those that are open and have it, if it is staged.
  bool is_dropped = false;

  bool is_staged() const { return !why_staged.empty(); }
  Rows rows() const { return layout.rows().at(offset); }
  // Why it could not share a buffer that has `room` bytes from the offset on, or else "". `host` is
  // the address of the storage's first byte, or null.
  std::string obstacle(const Device& device, size_t room, const std::byte* host) const;
  void share(cl_context context, cl_mem_flags flags, cl_mem buffer);

  // For a staged one.
  void copy_from(const Queue& queue, cl_mem buffer) const;
  void copy_to(const Queue& queue, cl_mem buffer) const;
};

}  // namespace zcopy::core
