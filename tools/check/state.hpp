// The checker's picture of the program's memory objects, and the hooks that keep it.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "check/mirror.hpp"
#include "common/layer_entry.hpp"

namespace zcopy::check {

// The next layer, or the driver. Never call it while holding State::mutex: drivers hold their own
// locks while they run callbacks.
extern cl_icd_dispatch next;

struct Object;

struct ImageLayout {
  size_t pixel_bytes;
  size_t row_pitch;
  size_t slice_pitch;    // Zero unless the image is 3D or an array.
  bool rows_are_slices;  // A 1D array.
  std::array<size_t, 3> size;

  Rows rows(const size_t* origin, const size_t* region) const;
};

struct Map {
  const Object* object;
  void* pointer;
  Spans spans;
  cl_map_flags flags;
  Stack where;
  std::array<size_t, 3> origin{};  // Of an image's region.
  std::array<size_t, 3> region{};
  std::optional<size_t> hash{};  // Of the bytes that the map delivered.
  bool shares_bytes = false;     // With a map that writes.

  bool writes() const { return flags != CL_MAP_READ; }
};

// What an object shares with its sub-buffers and the images made from them. Spans count from its
// first byte.
struct Family {
  std::shared_ptr<Mirror> mirror;  // Null unless it has a host pointer.
  std::list<std::shared_ptr<Map>> maps;
  std::list<Spans> outgoing;  // Published, but perhaps not yet on the device.
  size_t live_objects = 0;
  uint64_t write_count = 0;  // Commands enqueued that may change the device's bytes.
  bool is_wrapped = false;
  // Others over the same host bytes, each with the object whose creation made the overlap.
  std::list<std::pair<std::weak_ptr<Family>, std::shared_ptr<const Subject>>> overlaps;

  Spans mapped() const;
};

struct Object {
  std::shared_ptr<Subject> subject;
  std::shared_ptr<Family> family;
  std::shared_ptr<const Object> parent;
  size_t origin = 0;
  std::optional<ImageLayout> image;
  size_t references = 1;

  cl_mem_flags flags() const { return subject->flags; }
  Spans whole() const;
  bool descends_from(const Object* other) const;
};

struct State {
  std::mutex mutex;
  std::map<cl_mem, std::shared_ptr<Object>> objects;
  std::map<size_t, size_t> svm;               // From first address to last.
  std::list<Spans> incoming;                  // Addresses that the driver has yet to write.
  std::set<std::shared_ptr<Family>> written;  // By commands that have ended, and not yet examined.

  std::shared_ptr<Object> find(cl_mem mem) const;
  bool is_svm(const void* pointer) const;
  Spans incoming_to(const Mirror& mirror) const;
};

State& state();
std::shared_ptr<Object> find_object(cl_mem mem);

// Bytes of a buffer, or none if they are not all inside it, which the driver will refuse.
Spans buffer_spans(const Object& object, size_t offset, size_t bytes);
Spans image_spans(const Object& object, const size_t* origin, const size_t* region);

// A mirror's driver object lacks the CL_MEM_HOST_* flags, so that maps can be made of reads and
// writes. This enforces them instead.
bool host_may(const Object& object, bool read, bool write);

// Says that an event stands for another kind of command than the one behind it.
void disguise(cl_event event, cl_command_type type);

void install_object_hooks(cl_icd_dispatch& table);
void install_creation_hooks(cl_icd_dispatch& table);
void install_map_hooks(cl_icd_dispatch& table);
void install_transfer_hooks(cl_icd_dispatch& table);
void install_kernel_hooks(cl_icd_dispatch& table);
void install_sync_hooks(cl_icd_dispatch& table);

// Notes what an object's last release, or the end of the program, leaves undone.
void note_leftovers(const Object& object, bool family_ends);

}  // namespace zcopy::check
