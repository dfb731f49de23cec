// What the model test believes: the value of every byte, and who may use it. The rules here are
// those of the headers, written without any of the library's code.
#pragma once

#include <atomic>
#include <list>

#include "model/rig.hpp"

namespace zcopy::model {

constexpr int16_t kUndefined = -1;
using Expected = std::vector<int16_t>;

struct Memory {
  Expected expected;
  uint8_t* host = nullptr;  // Set for the test's own blocks.
  bool constant = false;    // Its pages, or its file, cannot be written.
};

// Some bytes of one memory.
struct Span {
  Memory* memory = nullptr;
  size_t offset = 0;
  size_t bytes = 0;

  size_t end() const { return offset + bytes; }
  Span part(size_t first, size_t count) const { return {memory, offset + first, count}; }
  uint8_t* host() const { return memory->host + offset; }
  int16_t* expected() const { return memory->expected.data() + offset; }
  bool operator==(const Span&) const = default;
  bool overlaps(const Span& other) const {
    return memory == other.memory && offset < other.end() && other.offset < end();
  }
  bool contains(const Span& other) const {
    return memory == other.memory && offset <= other.offset && other.end() <= end();
  }
};

// A map as other handles see it. One that lies inside a write map shares that map's region.
struct Region {
  Span span;
  zcopy_access access;
  bool opener_has_left = false;
};

struct Map {
  Span span;
  zcopy_access access;
  std::shared_ptr<Region> region;
  uint8_t* address;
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
  Span span;
  zcopy_access device_access = ZCOPY_READ_WRITE;
  cl_context context = nullptr;
  size_t image_pitch = 0;
  bool is_wrap = false;
  // Work on it may be in flight on several queues, which only the user can order.
  bool has_readers = false;
  bool has_writers = false;
  cl::CommandQueue last_writer;
  bool was_launched = false;
  bool was_shared = false;
  // The host has changed it through a bound handle, behind the back of the unbound ones.
  bool stale = false;
  std::vector<Callback*> callbacks;
};

// A buffer that is no view.
struct Root {
  enum class Origin { kPlain, kPool, kPointer };

  Object* object = nullptr;
  cl::CommandQueue home;
  Origin origin = Origin::kPlain;
  void* pointer = nullptr;
  Callback* callback = nullptr;
  bool bound = false;
  bool gone = false;
};

struct Handle {
  zcopy_buffer* buffer = nullptr;
  Root* root = nullptr;
  Handle* parent = nullptr;
  Span span;
  std::optional<Map> map;

  bool attached() const {
    return buffer != nullptr && !root->gone && (parent == nullptr || parent->attached());
  }
  Object& object() const { return *root->object; }
};

struct Binding {
  Handle* handle = nullptr;  // Null for a pointer.
  size_t bytes = 0;
  Span pointer;

  Span span() const { return handle != nullptr ? handle->span.part(0, bytes) : pointer; }
};

// One cl_mem of a run, and its bytes as kernels see them.
struct Lent {
  Object* object = nullptr;  // Null for plain pointers.
  Span span;
  std::vector<Span> inputs;
  std::vector<Span> outputs;
  Memory on_device;
};

// The first letter of a name gives its direction.
inline bool name_reads(const std::string& name) { return name[0] != 'o'; }
inline bool name_writes(const std::string& name) { return name[0] != 'i'; }

struct Io {
  zcopy_io* io = nullptr;
  cl::CommandQueue first_queue;
  cl::CommandQueue queue;
  std::map<std::string, Binding> bindings;
  bool in_run = false;
  bool unchanged = false;  // Nothing that could affect its memory has happened since its last run.
  std::list<Lent> lent;
  std::map<std::string, Lent*> lent_as;
};

// Memory that the host may not touch until it has waited for something.
struct Borrowed {
  Span span;
  Io* io = nullptr;  // For a run in flight, which zcopy orders other calls after by itself.
  std::shared_ptr<Event> event;
  Callback* callback = nullptr;
  const Object* through = nullptr;  // The buffer that the work was given, if any.
};

inline bool writes(zcopy_access access) { return access != ZCOPY_READ; }
inline bool reads(zcopy_access access) {
  return access == ZCOPY_READ || access == ZCOPY_READ_WRITE;
}
inline bool covers(zcopy_access held, zcopy_access wanted) {
  return held == wanted || held == ZCOPY_READ_WRITE ||
         (held == ZCOPY_WRITE && wanted == ZCOPY_OVERWRITE);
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
};

}  // namespace zcopy::model
