// The `with` block of a frame's map. As for a buffer, both ends are written here so that Ctrl-C
// cannot split them.
#include <cstring>
#include <optional>
#include <set>

#include "frame.hpp"
#include "numpy.hpp"

namespace zcopy::python {
namespace {

class PyFrameMap {
 public:
  // `is_direct` says that all planes are in arrays, whose addresses last. Any others may go with
  // the unmap, so their rows are copied.
  PyFrameMap(nb::pointer_and_handle<PyFrame> frame, unsigned access, bool is_direct)
      : kept_(nb::borrow(frame.h)), frame_(frame.p), access_{access}, is_direct_(is_direct) {
    for (size_t i = 0; i < frame_->buffers.size(); ++i) {
      if (const PyBuffer* buffer = frame_->buffer_of(i)) families_.insert(buffer->family);
    }
  }
  PyFrameMap(const PyFrameMap&) = delete;
  ~PyFrameMap() {
    if (map_) count_as_closed(*frame_);
  }

  nb::tuple enter() {
    if (frame_ == nullptr || map_)
      throw Error(ZCOPY_ERROR_MAPPED, "this map has been entered before; call map again");
    if (frame_->open_maps > 0 && !is_direct_)
      throw Error(ZCOPY_ERROR_MAPPED, "the frame is mapped; use the arrays of that map");
    for (const auto& family : families_) {
      if (family->open_maps > 0)
        throw Error(ZCOPY_ERROR_MAPPED,
                    "the frame's buffer is mapped; leave that map's block first");
    }
    FrameMap map =
        frame_->frame.without_gil([&](const Frame& frame) { return frame.map(access_); });
    const Frame& frame = frame_->frame.get();
    nb::list arrays;
    for (size_t i = 0; i < frame.plane_count(); ++i) {
      planes_.push_back({frame.plane(i), {}});
      planes_.back().array = is_direct_ ? rows_at(map.row(i, 0), planes_.back().facts)
                                        : copy_of(map, i, planes_.back().facts);
      arrays.append(planes_.back().array);
    }
    nb::tuple result(arrays);
    map_.emplace(std::move(map));
    ++frame_->open_maps;
    for (const auto& family : families_) {
      ++family->open_maps;
      family->has_frame_map = true;
    }
    return result;
  }

  void exit(const nb::args& /*raised*/) {
    if (!map_) return;
    const nb::object kept = std::move(kept_);
    PyFrame& frame = *std::exchange(frame_, nullptr);
    FrameMap map = *std::exchange(map_, std::nullopt);
    count_as_closed(frame);
    const std::vector<Plane> planes = std::exchange(planes_, {});
    for (size_t i = 0; i < planes.size(); ++i) {
      PyArray_CLEARFLAGS(reinterpret_cast<PyArrayObject*>(planes[i].array.ptr()),
                         NPY_ARRAY_WRITEABLE);
      if (is_direct_ || access_ == ZCOPY_READ) continue;
      const zcopy_plane& facts = planes[i].facts;
      const std::byte* copy = first_element(planes[i].array);
      for (size_t row = 0; row < facts.rows; ++row)
        std::memcpy(map.row(i, row), copy + row * facts.row_bytes, facts.row_bytes);
    }
    frame.frame.without_gil([&](const Frame& /*frame*/) { map.unmap(); });
  }

 private:
  struct Plane {
    zcopy_plane facts;
    nb::object array;
  };

  void count_as_closed(PyFrame& frame) const {
    --frame.open_maps;
    for (const auto& family : families_) {
      --family->open_maps;
      family->has_frame_map = false;
    }
  }

  nb::object rows_at(void* top, const zcopy_plane& facts) const {
    return rows_of(top, facts, facts.pitch, frame_->memory);
  }

  nb::object copy_of(const FrameMap& map, size_t index, const zcopy_plane& facts) const {
    const nb::object bytes =
        nb::module_::import_("numpy").attr("empty")(facts.rows * facts.row_bytes, "uint8");
    std::byte* copy = first_element(bytes);
    for (size_t row = 0; row < facts.rows && access_ != ZCOPY_OVERWRITE; ++row)
      std::memcpy(copy + row * facts.row_bytes, map.row(index, row), facts.row_bytes);
    return rows_of(copy, facts, static_cast<npy_intp>(facts.row_bytes), bytes);
  }

  nb::object rows_of(void* top, const zcopy_plane& facts, npy_intp pitch, nb::handle owner) const {
    const std::array shape{static_cast<npy_intp>(facts.rows),
                           static_cast<npy_intp>(facts.row_bytes)};
    const std::array<npy_intp, 2> strides{pitch, 1};
    return array_of(PyArray_DescrFromType(NPY_UINT8), shape, strides.data(), top,
                    access_ != ZCOPY_READ, owner);
  }

  nb::object kept_;
  PyFrame* frame_;  // Null once the map has ended.
  zcopy_access access_;
  bool is_direct_;
  std::set<std::shared_ptr<Family>> families_;  // Of the buffers that it is in.
  std::vector<Plane> planes_;
  std::optional<FrameMap> map_;
};

}  // namespace

void define_frame_map(nb::module_& module) {
  nb::class_<PyFrameMap>(module, "FrameMap")
      .def(nb::init<nb::pointer_and_handle<PyFrame>, unsigned, bool>())
      .def("__enter__", &PyFrameMap::enter)
      .def("__exit__", &PyFrameMap::exit);
}

}  // namespace zcopy::python
