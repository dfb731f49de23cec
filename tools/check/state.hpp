// The checker's picture of the program's memory.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>

#include "check/host/fingerprints.hpp"
#include "check/order/order.hpp"
#include "check/report/journal.hpp"
#include "watch/tool.hpp"

namespace zcopy::checker {

struct Object;
struct Family;

struct Map {
  const Object* object;
  Spans spans;
  Mapping mapping;
  Stack where;
  std::optional<size_t>
      hash{};              // Of the bytes that it delivered, while only the host may write them.
  bool is_shared = false;  // Something else may lawfully write its bytes.

  bool writes() const { return mapping.flags != CL_MAP_READ; }
  bool keeps_bytes() const { return mapping.flags != CL_MAP_WRITE_INVALIDATE_REGION; }
};

// What a command does with some bytes of a family.
struct Touch {
  Spans spans;
  bool writes;
  bool is_exact = true;  // If not, it touches some of them.
};

// A touch that the program had not seen end when the family's latest command was enqueued.
struct Access {
  Touch touch;
  std::shared_ptr<const Moment> moment;
  std::shared_ptr<const Use> use;
};

// The host memory under an object with CL_MEM_USE_HOST_PTR. Its spans are addresses.
struct Wrap {
  char* host;
  Spans extent;
  Spans own;  // Only this process can write these.
  Fingerprints fingerprints;
  Spans stale{};  // The device has surely written these since the host last got them.
  std::shared_ptr<const Subject> stale_subject{};
  Use staled_by{};
  // The host seems to have read a kernel's results after this call. That is a finding only if they
  // are never fetched or used, as nothing else then explains why they were made.
  std::optional<Stack> suspected_read{};
  size_t writers = 0;       // Commands that may write it, and have not been judged.
  bool is_watched = true;   // If not, it may be freed or shared, and is left alone.
  bool is_retired = false;  // The program has said that a newer object may have it.
  bool ever_written = false;
  bool results_taken = false;
  // Others over the same host bytes, each with the object whose creation made the overlap.
  std::list<std::pair<std::weak_ptr<Family>, std::shared_ptr<const Subject>>> overlaps{};

  Spans addresses(const Spans& offsets) const { return offsets.shifted(address_of(host)); }
};

// What an object shares with its sub-buffers and the images made from them. Spans count from its
// first byte.
struct Family {
  std::optional<Wrap> wrap;
  std::list<std::shared_ptr<Map>> maps;
  size_t live_objects = 0;
  bool is_imported = false;
  std::deque<Access> accesses;
  Clock uses;  // The commands that use it, and all that they follow.
  std::shared_ptr<const Use> last_use;
  std::deque<size_t> open_steps;  // Their tickets, in the order in which they must be judged.

  Spans mapped() const;
  // Bytes that surely hold nothing, after the commands that have been judged.
  const Spans& unwritten();
  void set_unwritten(Spans spans);
  void mark_written(const Spans& spans);

 private:
  Spans unwritten_;
  uint64_t epoch_ = 0;
};

struct Object {
  std::shared_ptr<Subject> subject;
  std::shared_ptr<Family> family;
  std::shared_ptr<const Object> parent;
  Spans whole;
  char* pointer = nullptr;  // Of SVM or USM.
  bool is_image = false;

  cl_mem_flags flags() const { return subject->flags; }
  size_t origin() const { return whole.hull().begin; }
  bool descends_from(const Object* other) const;
  // SVM or USM that the host may use with no map.
  bool is_fine_grained() const {
    return pointer != nullptr && (flags() & CL_MEM_SVM_FINE_GRAIN_BUFFER) != 0;
  }
  // Where its bytes are in the host's memory, if they are.
  Spans addresses(const Spans& spans) const;
};

struct State {
  Mutex mutex;
  Order order;
  uint64_t epoch = 0;                         // Counts the calls that may have written any object.
  std::set<std::shared_ptr<Object>> objects;  // Those that the program holds.
};

State& state();

// Needs State::mutex. The first call for some memory makes its object.
std::shared_ptr<Object> object_of(Memory& memory, const Stack& created = {});

}  // namespace zcopy::checker
