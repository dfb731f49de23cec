// An allocator for NumPy's arrays, over zcopy_host_allocate.
#include "numpy.hpp"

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
    sizes_[block] = bytes;
    return block;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  void* reallocate(void* old, size_t bytes) noexcept {
    void* block = allocate(bytes);
    if (block == nullptr || old == nullptr) return block;
    std::memcpy(block, old, std::min(bytes, size_of(old)));
    free(old);
    return block;
  }

  void free(void* block) noexcept {
    if (block == nullptr) return;
    const size_t bytes = size_of(block);
    {
      const std::scoped_lock lock(mutex_);
      if (users_ > 0 && free_.size() < kMostBlocks && free_bytes_ + bytes <= kMostBytes) {
        free_.emplace(bytes, block);
        free_bytes_ += bytes;
        return;
      }
      sizes_.erase(block);
    }
    zcopy_host_free(block);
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

  size_t size_of(void* block) {
    const std::scoped_lock lock(mutex_);
    return sizes_[block];
  }

  std::mutex mutex_;
  std::unordered_map<void*, size_t> sizes_;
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
       void* block = each == 0 || count <= SIZE_MAX / each ? heap.allocate(count * each) : nullptr;
       return block != nullptr ? std::memset(block, 0, count * each) : nullptr;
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
