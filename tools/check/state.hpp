// The checker's picture of the program's memory objects, and the hooks that keep it.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include "check/mirror.hpp"
#include "check/order.hpp"

namespace zcopy::checker {

struct Object;
class Window;

struct ImageLayout {
  size_t pixel_bytes;
  size_t row_pitch;
  size_t slice_pitch;    // Zero unless the image is 3D or an array.
  bool rows_are_slices;  // A 1D array.
  std::array<size_t, 3> size;
  cl_image_format format{};
  cl_mem_object_type type = 0;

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
  size_t row_pitch = 0;
  size_t slice_pitch = 0;
  std::optional<size_t> hash{};  // Of the bytes that the map delivered.
  bool shares_bytes = false;     // With a map that writes.

  Spans layout{};                    // The mapped bytes, counted from the pointer.
  std::shared_ptr<Window> window{};  // What the program got in place of the pointer.

  bool writes() const { return flags != CL_MAP_READ; }
  bool keeps_bytes() const { return flags != CL_MAP_WRITE_INVALIDATE_REGION; }
  void* given() const;
  Spans addresses() const { return layout.shifted(address_of(given())); }
};

// What a command does with some bytes of a family.
struct Touch {
  Spans spans;
  bool writes;
  bool is_exact = true;  // If not, it touches some of them.
};

// A touch by a command that the program has not seen end.
struct Access {
  Touch touch;
  size_t ticket;
  Clock past;
  Clock gates;
  Use use;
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
  bool is_retired = false;  // The program has said that a newer object may have its host bytes.
  bool is_foreign =
      false;             // Its bytes may change, or be shared, by means that the layer cannot see.
  bool overran = false;  // A kernel is known to write outside it.
  std::list<Access> accesses;
  Clock uses;  // The commands that use it, and all that they follow.
  // Commands that may use a pointer of one of its maps, although that has been unmapped.
  Clock borrowers;
  // Others over the same host bytes, each with the object whose creation made the overlap.
  std::list<std::pair<std::weak_ptr<Family>, std::shared_ptr<const Subject>>> overlaps;

  Spans mapped() const;
  // Bytes that surely hold nothing yet.
  const Spans& unwritten();
  void set_unwritten(Spans spans);
  void mark_written(const Spans& spans) { set_unwritten(unwritten() - spans); }

 private:
  Spans unwritten_;
  uint64_t epoch_ = 0;
};

struct Object {
  std::shared_ptr<Subject> subject;
  std::shared_ptr<Family> family;
  std::shared_ptr<const Object> parent;
  cl_mem mem = nullptr;
  char* svm = nullptr;  // In place of `mem`.
  size_t origin = 0;
  std::optional<ImageLayout> image;
  size_t references = 1;

  cl_mem_flags flags() const { return subject->flags; }
  Spans whole() const;
  bool descends_from(const Object* other) const;
};

struct State {
  Mutex mutex;
  Order order;
  uint64_t epoch = 0;  // Counts the calls that may have written any object.
  std::map<cl_mem, std::shared_ptr<Object>> objects;
  std::map<size_t, std::shared_ptr<Object>> svm;  // By first address.
  std::list<Spans> incoming;                      // Addresses that the driver has yet to write.
  std::set<std::shared_ptr<Family>> written;  // By commands that have ended, and not yet examined.
  // Callbacks that the driver has yet to run. PoCL never runs those of a user event that fails.
  std::map<void*, std::shared_ptr<void>> callbacks;

  std::shared_ptr<Object> find(cl_mem mem) const;
  std::shared_ptr<Object> find_svm(const void* pointer) const;
  // Whether this is one of the first few uses with that key, or of ever fewer later ones.
  bool samples(size_t key);
  Spans incoming_to(const Mirror& mirror) const;

 private:
  std::unordered_map<size_t, uint64_t> uses_;
};

State& state();
bool is_thorough();
std::shared_ptr<Object> find_object(cl_mem mem);

// Bytes of a buffer, or none if they are not all inside it, which the driver will refuse.
Spans buffer_spans(const Object& object, size_t offset, size_t bytes);
Spans image_spans(const Object& object, const size_t* origin, const size_t* region);

// A mirror's driver object lacks the CL_MEM_HOST_* flags, so that maps can be made of reads and
// writes. This enforces them instead.
bool host_may(const Object& object, bool read, bool write);

// Notes what an object's last release, or the end of the program, leaves undone.
void note_leftovers(const Object& object, bool family_ends);

}  // namespace zcopy::checker
