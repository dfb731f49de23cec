// Pages and caches on Windows.
#include <malloc.h>

#include <algorithm>

#include "system/windows/windows.hpp"

namespace zcopy::core {
namespace {

std::shared_ptr<void> virtual_pages(size_t bytes, DWORD type, DWORD protection) {
  void* pages = VirtualAlloc(nullptr, bytes, type, protection);
  if (pages == nullptr) throw std::bad_alloc();
  return {pages, [](void* address) { VirtualFree(address, 0, MEM_RELEASE); }};
}

struct MappedSample final : SamplePage {
  std::byte* address() const override { return static_cast<std::byte*>(mapping.get()); }

  void mark(std::byte value) override {
    DWORD before = 0;
    if (VirtualProtect(writable_view.get(), 1, PAGE_READWRITE, &before) == 0)
      throw std::bad_alloc();
    *static_cast<std::byte*>(writable_view.get()) = value;
  }

  std::shared_ptr<void> mapping;
  std::shared_ptr<void> writable_view;
};

}  // namespace

size_t page_size() {
  static const size_t size = system_info().dwPageSize;
  return size;
}

size_t host_cache_line() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  GetLogicalProcessorInformation(parts.data(), &bytes);
  size_t line = 64;
  for (const auto& part : parts) {
    if (part.Relationship == RelationCache) line = std::max<size_t>(line, part.Cache.LineSize);
  }
  return line;
}

void clean_cache_line(const void* /*address*/) {}

std::byte* allocate_pages(size_t bytes) {
  return static_cast<std::byte*>(_aligned_malloc(bytes, page_size()));
}

void free_pages(std::byte* pages) { _aligned_free(pages); }

std::shared_ptr<void> reserve_addresses(size_t bytes) {
  return virtual_pages(bytes, MEM_RESERVE, PAGE_NOACCESS);
}

// For pages that are not locked, this takes them out of the working set, and reports a failure.
void unload_file_pages(Range addresses) {
  VirtualUnlock(const_cast<void*>(pointer_to(addresses.offset)), addresses.bytes);
}

// Windows has one kind of mapping for files and for shared memory.
std::vector<Pages> pages_in(Range addresses) {
  using enum Pages::Backing;
  std::vector<Pages> kinds;
  for (size_t next = addresses.offset; next < addresses.end();) {
    MEMORY_BASIC_INFORMATION region{};
    if (VirtualQuery(pointer_to(next), &region, sizeof region) == 0 || region.State != MEM_COMMIT)
      return {{kDevice}};
    const bool is_uncached = (region.Protect & (PAGE_NOCACHE | PAGE_WRITECOMBINE)) != 0;
    const Pages kind{is_uncached                  ? kDevice
                     : region.Type == MEM_PRIVATE ? kAnonymous
                                                  : kFile,
                     (region.Protect & (PAGE_READONLY | PAGE_EXECUTE_READ)) == 0};
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
    next = address_of(region.BaseAddress) + region.RegionSize;
  }
  return kinds;
}

std::unique_ptr<SamplePage> SamplePage::make(Pages kind, bool /*may_replace*/, int /*fd*/) {
  if (kind.backing == Pages::Backing::kDevice) return nullptr;
  auto sample = std::make_unique<MappedSample>();
  if (kind.backing == Pages::Backing::kAnonymous) {
    sample->writable_view = sample->mapping = virtual_pages(
        page_size(), MEM_RESERVE | MEM_COMMIT, kind.writable ? PAGE_READWRITE : PAGE_READONLY);
  } else {
    const Descriptor file = Descriptor::in_memory(page_size());
    sample->writable_view = file.map(0, page_size(), true);
    sample->mapping = file.map(0, page_size(), kind.writable);
  }
  return sample->mapping && sample->writable_view ? std::move(sample) : nullptr;
}

}  // namespace zcopy::core
