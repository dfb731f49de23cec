// A storage is one allocation together with its coherence. Buffers are handles on one.
//
// It does nothing by itself. Each other file of this folder has the functions for one job, such as
// mapping or releasing. Those that take a Storage lock it, and any thread may call them. Those that
// take a Locked are steps inside another.
#pragma once

#include "storage/allocation.hpp"
#include "storage/coherence.hpp"

namespace zcopy::core {

class Locked;

class Storage {
 public:
  // Claims the request's host memory, and makes the driver's object. Null if another storage has an
  // exclusive claim on some of that memory, and this one would need one too.
  static std::shared_ptr<Storage> open(std::shared_ptr<Workspace> workspace, Origin origin,
                                       const Request& request, const std::shared_ptr<Root>& first);
  explicit Storage(Allocation allocation)
      : allocation_(std::move(allocation)), coherence_(allocation_.device()) {}

  // A name that gets a new array in every step reuses one staged storage, which costs a fraction of
  // closing it and opening another. This is the one case in which an allocation changes, and nobody
  // else can see it then. If either returns false, the storage must be released.
  //
  // Drops the claim on the old array. False if the storage is in use, or another thread has found
  // it.
  static bool vacate(const std::shared_ptr<Storage>& storage);
  // Claims the new one. False if that differs in more than its address, or has another claim.
  static bool retarget(const std::shared_ptr<Storage>& storage, const Request& request);

  // Whoever has found the storage through its claim must call is_open() before reading more of this
  // than the origin and the request.
  const Allocation& allocation() const { return allocation_; }

  Locked lock();
  // Waits until it is whole. False if it never became so, or has closed.
  bool is_open();
  Ownership ownership();

  // These two let common paths skip work. Only retarget() makes one false again.
  // The user has been given the means to launch kernels on it.
  void expose() { is_exposed_.store(true, std::memory_order_relaxed); }
  bool is_exposed() const { return is_exposed_; }
  // Another storage has claimed some of the same bytes.
  bool has_neighbours() const { return has_neighbours_; }

 private:
  friend class Locked;

  void create_memory(Locked& state, const Request& request, const Root& first);
  void note_neighbours(const std::vector<Claimant>& neighbours);

  Allocation allocation_;
  std::atomic<bool> is_exposed_{false};
  std::atomic<bool> has_neighbours_{false};
  Mutex<Rank::kStorage> mutex_;
  Coherence coherence_;
};

// A storage's lock, and through it its coherence.
class Locked {
 public:
  explicit Locked(Storage& storage) : storage_(storage), lock_(storage.mutex_) {}

  Coherence* operator->() const {
    assert(lock_.owns_lock());
    return &storage_.coherence_;
  }
  const Storage& storage() const { return storage_; }
  const Allocation& allocation() const { return storage_.allocation_; }

  // Anything may change between these two.
  void unlock() { lock_.unlock(); }
  void relock() { lock_.lock(); }

 private:
  Storage& storage_;
  std::unique_lock<Mutex<Rank::kStorage>> lock_;
};

inline Locked Storage::lock() { return Locked(*this); }
inline bool Storage::is_open() { return lock()->is_open(); }
inline Ownership Storage::ownership() { return lock()->ownership; }

}  // namespace zcopy::core
