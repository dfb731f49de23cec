// An allocator for NumPy's arrays, over zcopy_host_allocate.
#include "numpy.hpp"

#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>
#include <unordered_map>

namespace zcopy::python {
namespace {

// A loop frees and allocates the same sizes again and again, and pinned memory is slow to get. So
// while a block is open anywhere, freed memory is kept.
class Heap {
 public:
  void* allocate(size_t bytes) noexcept try {
    std::unique_lock lock(mutex_);
    if (const auto found = free_.find(bytes); found != free_.end()) {
      free_bytes_ -= bytes;
      return free_.extract(found).mapped();
    }
    lock.unlock();
    void* block = nullptr;
    if (zcopy_host_allocate(bytes, &block) != ZCOPY_OK) return nullptr;
    lock.lock();
    blocks_[block] = {bytes, false};
    return block;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  // Programs count on large arrays of zeros to take no memory until they are written.
  void* allocate_zeros(size_t bytes) noexcept try {
    if (bytes < kSmallestMapped) {
      void* block = allocate(bytes);
      return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
    }
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return nullptr;
    const std::scoped_lock lock(mutex_);
    blocks_[block] = {bytes, true};
    return block;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  void* reallocate(void* old, size_t bytes) noexcept {
    void* block = allocate(bytes);
    if (block == nullptr || old == nullptr) return block;
    std::memcpy(block, old, std::min(bytes, facts_of(old).bytes));
    free(old);
    return block;
  }

  void free(void* block) noexcept {
    if (block == nullptr) return;
    const auto [bytes, is_mapped] = facts_of(block);
    {
      const std::scoped_lock lock(mutex_);
      const bool has_room = free_.size() < kMostBlocks && free_bytes_ + bytes <= kMostBytes;
      if (users_ > 0 && has_room && !is_mapped) {
        free_.emplace(bytes, block);
        free_bytes_ += bytes;
        return;
      }
      blocks_.erase(block);
    }
    if (is_mapped) {
      munmap(block, bytes);
    } else {
      zcopy_host_free(block);
    }
  }

  void add_users(int count) {
    std::multimap<size_t, void*> spare;
    if (const std::scoped_lock lock(mutex_); (users_ += count) == 0) {
      spare.swap(free_);
      free_bytes_ = 0;
    }
    for (const auto& [bytes, block] : spare) free(block);
  }

 private:
  static constexpr size_t kMostBlocks = 256;
  static constexpr size_t kMostBytes = size_t{256} << 20;
  static constexpr size_t kSmallestMapped = size_t{1} << 20;

  struct Block {
    size_t bytes;
    bool is_mapped;
  };

  Block facts_of(void* block) {
    const std::scoped_lock lock(mutex_);
    return blocks_[block];
  }

  std::mutex mutex_;
  std::unordered_map<void*, Block> blocks_;
  std::multimap<size_t, void*> free_;
  size_t free_bytes_ = 0;
  int users_ = 0;
};

// Arrays may be freed after this library's static objects.
Heap& heap = *new Heap;

PyDataMem_Handler handler{
    "zcopy",
    1,
    {nullptr, [](void*, size_t bytes) { return heap.allocate(bytes); },
     [](void*, size_t count, size_t each) -> void* {
       return each == 0 || count <= SIZE_MAX / each ? heap.allocate_zeros(count * each) : nullptr;
     },
     [](void*, void* block, size_t bytes) { return heap.reallocate(block, bytes); },
     [](void*, void* block, size_t) { heap.free(block); }}};

nb::object set_handler(nb::handle capsule) {
  nb::object earlier = nb::steal(PyDataMem_SetHandler(capsule.ptr()));
  if (!earlier) throw nb::python_error();
  return earlier;
}

struct NumpyAllocator {
  std::vector<nb::object> earlier;
};

}  // namespace

void define_allocator(nb::module_& module) {
  if (_import_array() < 0) throw nb::python_error();
  nb::class_<NumpyAllocator>(module, "NumpyAllocator")
      .def(nb::init())
      .def("__enter__",
           [](NumpyAllocator& self) {
             self.earlier.push_back(set_handler(nb::capsule(&handler, "mem_handler")));
             heap.add_users(1);
           })
      .def("__exit__", [](NumpyAllocator& self, const nb::args& /*raised*/) {
        if (self.earlier.empty()) return;
        set_handler(self.earlier.back());
        self.earlier.pop_back();
        heap.add_users(-1);
      });
}

}  // namespace zcopy::python
