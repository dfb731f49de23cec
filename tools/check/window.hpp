// Memory that the program gets in place of the driver's when it maps a plain object. The driver's
// may stay valid after the unmap, and cannot be trapped, as the device may be using it.
#pragma once

#include "check/traps.hpp"

namespace zcopy::checker {

class Window {
 public:
  // Null if there is no memory for it. `layout` counts from the driver's pointer.
  static std::shared_ptr<Window> open(void* mapped, const Spans& layout);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  char* pointer() const { return pointer_; }
  void write_back(void* mapped, const Spans& layout) const;

  // Traps every access, until several newer windows have been shut. Needs State::mutex.
  static void shut(const std::shared_ptr<Window>& window, const Hazard& hazard);

 private:
  Window(char* block, size_t bytes, size_t skew)
      : block_(block), bytes_(bytes), pointer_(block + skew) {}

  char* block_;
  size_t bytes_;
  char* pointer_;
};

// Copies the spans from one place to the same offsets of another.
void copy_spans(void* to, const void* from, const Spans& spans);

}  // namespace zcopy::checker
