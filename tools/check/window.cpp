#include "check/window.hpp"

#include <sys/mman.h>

#include <cstring>
#include <deque>

namespace zcopy::checker {

void copy_spans(void* to, const void* from, const Spans& spans) {
  for (const Span span : spans) {
    std::memcpy(static_cast<char*>(to) + span.begin, static_cast<const char*>(from) + span.begin,
                span.bytes());
  }
}

std::shared_ptr<Window> Window::open(void* mapped, const Spans& layout) {
  const size_t page = page_size();
  const size_t skew = address_of(mapped) % page;
  const size_t bytes = (skew + layout.hull().end + page - 1) / page * page;
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  std::shared_ptr<Window> window(new Window(static_cast<char*>(block), bytes, skew));
  copy_spans(window->pointer_, mapped, layout);
  return window;
}

Window::~Window() {
  clear_traps({address_of(block_), bytes_});
  munmap(block_, bytes_);
}

void Window::write_back(void* mapped, const Spans& layout) const {
  copy_spans(mapped, pointer_, layout);
}

void Window::shut(const std::shared_ptr<Window>& window, const Hazard& hazard) {
  constexpr size_t kKept = 256;
  static auto& kept = *new std::deque<std::shared_ptr<Window>>;
  madvise(window->block_, window->bytes_, MADV_DONTNEED);
  set_traps({address_of(window->block_), window->bytes_}, hazard);
  kept.push_back(window);
  if (kept.size() > kKept) kept.pop_front();
}

}  // namespace zcopy::checker
