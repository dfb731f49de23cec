// The `with` block of a buffer's map. Python may raise KeyboardInterrupt inside any function
// written in Python, so both ends of the block are written here.
#include <cstring>
#include <optional>

#include "buffer.hpp"

namespace zcopy::python {
namespace {

struct ReleaseMem {
  void operator()(cl_mem mem) const noexcept { clReleaseMemObject(mem); }
};
using RetainedMem = std::unique_ptr<_cl_mem, ReleaseMem>;

class PyMap {
 public:
  // `layout` has the arguments of numpy.ndarray, but for the memory.
  PyMap(nb::pointer_and_handle<PyBuffer> buffer, unsigned access, nb::handle events,
        std::vector<uintptr_t> after, nb::dict layout)
      : kept_(nb::borrow(buffer.h)),
        events_(nb::borrow(events)),
        buffer_(buffer.p),
        access_(static_cast<zcopy_access>(access)),
        after_(std::move(after)),
        layout_(std::move(layout)) {}
  PyMap(const PyMap&) = delete;
  ~PyMap() {
    if (mapped_ == nullptr) return;
    leave_family();
    if (buffer_->buffer) detail::ignore(zcopy_buffer_unmap(buffer_->buffer.get().get()));
  }

  nb::object enter() {
    if (is_used_)
      throw Error(ZCOPY_ERROR_MAPPED, "this map has been entered before; call map again");
    if (buffer_->family->has_frame_map)
      throw Error(ZCOPY_ERROR_MAPPED,
                  "a frame in the buffer is mapped; use the arrays of that map");
    const nb::object make_array = nb::module_::import_("numpy").attr("ndarray");
    const Buffer& buffer = buffer_->buffer.get();
    bytes_ = buffer.size();
    void* data = buffer_->buffer.without_gil([&](const Buffer&) {
      for (cl_event event : events_from(after_)) retained(event).wait();
      return detail::result_of<void*>(zcopy_buffer_map, buffer.get(), access_);
    });
    is_used_ = true;
    mapped_ = data != nullptr ? data : this;
    ++buffer_->family->open_maps;
    try {
      // The driver's own memory may go with the unmap. Where that is a copy anyway, the array is
      // one too, so that it and its slices stay harmless.
      may_go_ = buffer.host_pointer() == nullptr && bytes_ > 0;
      nb::object owner;
      if (may_go_ && buffer.placement() != ZCOPY_IN_PLACE) {
        may_go_ = false;
        open_copy(make_array);
        data = (*copy_)->bytes;
        owner = (*copy_)->owner;
      } else {
        owner = counted_owner();
      }
      array_ = make_array(
          nb::arg("buffer") = array_over(data, bytes_, access_ != ZCOPY_READ, owner), **layout_);
      return array_;
    } catch (...) {
      exit({});
      throw;
    }
  }

  void exit(const nb::args& /*raised*/) {
    if (mapped_ == nullptr) return;
    if (copy_ && access_ != ZCOPY_READ) std::memcpy(mapped_, (*copy_)->bytes, bytes_);
    leave_family();
    const nb::object array = std::move(array_);
    const nb::object buffer = std::move(kept_);
    buffer_->buffer.without_gil([](const Buffer& open) { check(zcopy_buffer_unmap(open.get())); });
    if (!array) return;
    // Nothing can keep such an address valid past the unmap, so the array must lose it. This is how
    // one is unpickled, and leaves it with no elements.
    if (may_go_)
      array.attr("__setstate__")(
          nb::make_tuple(nb::make_tuple(0), array.attr("dtype"), false, nb::bytes("")));
    array.attr("setflags")(false);
  }

 private:
  // A map inside another shares that one's copy.
  void open_copy(const nb::object& make_array) {
    std::list<Family::Copy>& copies = buffer_->family->copies;
    Family::Copy mine{{static_cast<std::byte*>(mapped_), bytes_}, nullptr, {}};
    for (const Family::Copy& other : copies) {
      const uintptr_t offset = to_int(mapped_) - to_int(other.mapped.data());
      if (offset < other.mapped.size() && bytes_ <= other.mapped.size() - offset)
        mine = {mine.mapped, other.bytes + offset, other.owner};
    }
    if (mine.bytes == nullptr) {
      mine.owner = make_array(bytes_, "uint8");
      mine.bytes = bytes_of(mine.owner).data();
      if (access_ != ZCOPY_OVERWRITE) std::memcpy(mine.bytes, mapped_, bytes_);
    }
    copy_ = copies.insert(copies.end(), std::move(mine));
  }

  // Keeps the memory alive, also past a release, and counts as one of the buffer's arrays.
  nb::object counted_owner() const {
    struct Kept {
      nb::tuple objects;
      RetainedMem mem;
      std::shared_ptr<Family> family;
    };
    PyBuffer& root = buffer_->root();
    // Memory that zcopy has mapped stays for as long as its cl_mem.
    cl_mem own = root.memory.is_none() ? root.buffer.get().mem() : nullptr;
    if (own != nullptr) clRetainMemObject(own);
    RetainedMem mem(own);
    ++buffer_->family->arrays;
    return nb::capsule(
        new Kept{nb::make_tuple(kept_, root.memory, root.parent), std::move(mem), buffer_->family},
        [](void* owned) noexcept {
          const std::unique_ptr<Kept> kept(static_cast<Kept*>(owned));
          --kept->family->arrays;
        });
  }

  void leave_family() {
    mapped_ = nullptr;
    --buffer_->family->open_maps;
    if (copy_) buffer_->family->copies.erase(*std::exchange(copy_, std::nullopt));
  }

  nb::object kept_;
  nb::object events_;
  PyBuffer* buffer_;
  zcopy_access access_;
  std::vector<uintptr_t> after_;
  nb::dict layout_;
  nb::object array_;
  void* mapped_ = nullptr;
  std::optional<std::list<Family::Copy>::iterator> copy_;
  size_t bytes_ = 0;
  bool may_go_ = false;
  bool is_used_ = false;
};

}  // namespace

void define_map(nb::module_& module) {
  nb::class_<PyMap>(module, "Map")
      .def(nb::init<nb::pointer_and_handle<PyBuffer>, unsigned, nb::handle, std::vector<uintptr_t>,
                    nb::dict>())
      .def("__enter__", &PyMap::enter)
      .def("__exit__", &PyMap::exit);
}

}  // namespace zcopy::python
