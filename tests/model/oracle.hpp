// What the model test believes: the value of every byte, and who may use it. The rules here are
// those of the headers, written without any of the library's code.
#pragma once

#include <atomic>
#include <list>

#include "model/rig.hpp"

namespace zcopy::model {

// A map as other handles see it. One that lies inside a write map shares that map's region.
struct Region {
  Span span;
  zcopy_access access;
  bool opener_has_left = false;
};

struct MappedRow {
  uint8_t* address;
  Span span;
};

struct Map {
  Span span;
  zcopy_access access;
  std::shared_ptr<Region> region;
  std::vector<MappedRow> rows;
  Event ready;
  bool opened_region;
  bool touched = false;
  size_t depth = 1;
};

// What a release callback saw. It overwrites the memory if nothing else may still use it.
struct Callback {
  Span span;
  std::atomic<bool> poisons{false};
  std::atomic<int> calls{0};
  std::atomic<bool> early{false};
  std::atomic<bool> allowed{false};
  Bytes seen;
};

// One cl_mem. Read-only wraps of the same bytes in one context share it.
struct Object {
  enum class Kind { kOther, kWrap, kImage, kFrame };

  Span span;
  zcopy_access device_access = ZCOPY_READ_WRITE;
  cl_context context = nullptr;
  Kind kind = Kind::kOther;
  // For an import: it is in place, by another route than khr-dma-buf. Empty where zcopy does not
  // say.
  std::optional<bool> is_coherent;
  // Work on it may be in flight on several queues, which only the user can order.
  bool has_readers = false;
  bool has_writers = false;
  cl::CommandQueue last_writer;
  bool was_launched = false;
  bool was_written = false;  // By a map or a copy.
  bool was_shared = false;
  bool has_own_placement = false;  // Its options chose it.
  // The host has changed it through a bound handle, behind the back of the unbound ones.
  bool stale = false;
  std::vector<Callback*> callbacks;
};

// A buffer that is no view, or a frame with memory of its own.
struct Root {
  enum class Origin { kPlain, kPool, kPointer };

  Object* object = nullptr;
  cl::CommandQueue queue;
  Origin origin = Origin::kPlain;
  void* pointer = nullptr;
  void* fixed_address = nullptr;  // Set if its options asked for one.
  bool bound = false;
  bool gone = false;
  bool requires_in_place = false;
  // Those of earlier calls of zcopy_buffer_set_backing with the same pointer.
  std::vector<Callback*> old_callbacks;
};

// A buffer or a frame. Both are null once it has been released.
struct Handle {
  zcopy_buffer* buffer = nullptr;
  zcopy_frame* frame = nullptr;
  Root* root = nullptr;
  Handle* parent = nullptr;
  Span span;      // From its first byte to its last.
  Planes planes;  // Empty for a plain buffer.
  bool is_image = false;
  zcopy_access frame_access = ZCOPY_READ_WRITE;
  Callback* callback = nullptr;
  std::optional<Map> map;

  bool attached() const {
    return (buffer != nullptr || frame != nullptr) && !root->gone &&
           (parent == nullptr || parent->attached());
  }
  Object& object() const { return *root->object; }
  bool is_plain() const { return planes.empty(); }
  zcopy_access device_access() const {
    return frame != nullptr ? frame_access : object().device_access;
  }
  Planes planes_or_all() const { return is_plain() ? Planes{one_row(0, span.bytes)} : planes; }
  Spans rows() const { return rows_of(planes_or_all(), span); }
};

struct Binding {
  Handle* handle = nullptr;  // Null for a pointer.
  Span pointer;
  Plane part;             // Of the pointer's or the handle's bytes.
  bool is_rows = false;   // It comes from zcopy_set_rows.
  bool is_range = false;  // It comes from zcopy_set_range.

  Span base() const { return handle != nullptr ? handle->span : pointer; }
  Span span() const { return base().part(part.offset, part.bytes()); }
  Planes planes() const {
    return handle != nullptr && !handle->is_plain() ? handle->planes : Planes{part};
  }
  Spans rows() const { return rows_of(planes(), base()); }
  bool attached() const { return handle == nullptr || handle->attached(); }
};

// One cl_mem of a run, and its bytes as kernels see them.
struct RunMemory {
  Object* object = nullptr;  // Null for plain pointers.
  Span span;
  Spans inputs;
  Spans outputs;
  bool has_gaps = false;          // One of its names has several rows.
  bool only_rows = true;          // All of its names come from zcopy_set_rows.
  bool has_rival_output = false;  // The run writes it through another import, so none can join.
  Memory on_device;

  // Whether the bytes lie between its rows.
  bool skips(Span bytes) const {
    return has_gaps && !any_overlap({bytes}, inputs) && !any_overlap({bytes}, outputs);
  }
  // The host keeps the bytes between a pointer's rows.
  bool leaves_gaps_to_host() const { return object == nullptr && only_rows; }
};

// What an io gives to the device in a run.
struct Run {
  std::list<RunMemory> memories;
  std::map<std::string, RunMemory*> memory_of;
  std::vector<Root*> roots;  // The buffers that its start binds.
};

// The first letter of a name gives its direction.
inline bool name_reads(const std::string& name) { return name[0] != 'o'; }
inline bool name_writes(const std::string& name) { return name[0] != 'i'; }
inline zcopy_access direction_of(const std::string& name) {
  return !name_writes(name) ? ZCOPY_READ : name_reads(name) ? ZCOPY_READ_WRITE : ZCOPY_OVERWRITE;
}

struct Io {
  zcopy_io* io = nullptr;
  const zcopy_slot* slot = nullptr;  // For a ring's.
  cl::CommandQueue first_queue;
  cl::CommandQueue queue;
  std::map<std::string, Binding> bindings;
  bool in_run = false;
  bool unchanged = false;  // Nothing that could affect its memory has happened since its last run.
  Run run;                 // Empty outside a run.
};

// Memory that the host may not touch until it has waited for something.
struct Borrowed {
  Span span;
  Io* io = nullptr;  // For a run in flight, which zcopy orders other calls after by itself.
  std::shared_ptr<Event> event;
  Callback* callback = nullptr;
  const Object* through = nullptr;    // The buffer that the work was given, if any.
  std::shared_ptr<Fence> fence = {};  // If set, the host waits for this instead of the event.
};

inline bool writes(zcopy_access access) { return access != ZCOPY_READ; }
inline bool reads(zcopy_access access) {
  return access == ZCOPY_READ || access == ZCOPY_READ_WRITE;
}
inline bool covers(zcopy_access held, zcopy_access wanted) {
  return held == wanted || held == ZCOPY_READ_WRITE ||
         (held == ZCOPY_WRITE && wanted == ZCOPY_OVERWRITE);
}

inline bool is_coherent(const zcopy_buffer* import) {
  return zcopy_buffer_placement(import) == ZCOPY_IN_PLACE &&
         zcopy_buffer_route(import) != ZCOPY_ROUTE_KHR_DMA_BUF;
}

// Whether only one of two imports of the same memory may be the device's at a time.
inline bool exclude_each_other(const Object& one, const Object& other, bool host_writes = false) {
  return (host_writes || writes(one.device_access) || writes(other.device_access)) &&
         !(one.is_coherent == true && other.is_coherent == true);
}

// How a call must end. With no refusal it must succeed, and with several any of them will do.
struct Outcome {
  std::vector<zcopy_status> refusals;
  bool may_succeed = true;

  void refuse_if(bool condition, zcopy_status status) {
    if (condition) refusals.push_back(status);
    may_succeed &= !condition;
  }
  // For cases in which the headers allow both.
  void may_refuse_if(bool condition, zcopy_status status) {
    if (condition) refusals.push_back(status);
  }
  void add(const Outcome& other) {
    refusals.insert(refusals.end(), other.refusals.begin(), other.refusals.end());
    may_succeed &= other.may_succeed;
  }
};

}  // namespace zcopy::model
