// One allocation, and who owns its bytes. Buffers and bindings are handles on a Storage.
//
//                  map                       give_to_host            lend
//   open maps <----------- the device's  ---------------> the host's ------> in a run
//             ----------->                                           <------
//                 unmap                                              reclaim
//
// Every method is thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "buffer/claims.hpp"
#include "buffer/sub_buffers.hpp"
#include "memory/host_block.hpp"
#include "workspace/choice.hpp"

namespace zcopy::core {

// What one run needs of a storage.
struct Loan {
  std::span<const Range> inputs;
  std::span<const Range> outputs;
};

class Storage {
 public:
  enum class Origin {
    kWrapped,    // The caller's memory, behind a buffer.
    kAllocated,  // The storage's own memory.
    kBound,      // The caller's memory, behind bindings of a pointer. Closes when they let go.
  };

  // Either the new storage, or the claim that is in its way.
  struct Opened {
    std::shared_ptr<Storage> storage;
    std::optional<Claimant> in_the_way;
  };

  // An unshareable request claims nothing.
  static Opened open(std::shared_ptr<Workspace> workspace, Origin origin, const Request& request);

  Storage(std::shared_ptr<Workspace> workspace, Origin origin, const Request& request);
  ~Storage();

  // These never change.
  Workspace& workspace() const { return *workspace_; }
  Origin origin() const { return origin_; }
  size_t size() const { return size_; }
  zcopy_access device_access() const { return device_access_; }
  const Choice& choice() const { return choice_; }

  const Request& request() const { return request_; }
  bool is_image() const { return request_.source == kImage; }
  bool uses_pointers() const { return uses_pointers_; }
  // The address of every map, if it is fixed and the host may keep it between runs.
  std::byte* host() const { return host_; }

  bool closed() const { return closed_.load(std::memory_order_acquire); }

  // Null once closed. From the first call on, the device may have used the bytes.
  cl_mem expose();
  cl_mem handle() const { return mem_; }  // The same, for keeping and not yet for using.

  // The queue that it was last handed to, or null. Handing over orders `queue` after the last one.
  std::shared_ptr<Queue> home() const;
  std::shared_ptr<Queue> queue_or(const std::shared_ptr<Queue>& first_home) const;
  std::shared_ptr<Queue> current_queue() const { return queue_or(workspace_->queue()); }
  void hand_to(const std::shared_ptr<Queue>& queue, const Queue& first_home);

  // Views. The sub-buffer is null if there can be none, and lasts until the view is removed.
  cl_mem add_view(Range range);
  void remove_view(const void* holder, Range range, const Queue& queue);
  // `mem` is this storage's or a view's, and is ignored if the route uses pointers.
  void set_kernel_argument(cl_kernel kernel, cl_uint index, cl_mem mem, size_t offset);

  // Copies. The handle is null if the copy must go through a map instead.
  cl_mem mem_for_commands(const Queue& queue, bool is_target, bool commands_possible);
  void used_by_address_until(Event done);
  bool host_may_use(bool for_writing);
  Range widen(Range range);
  void require_whole_rows(Range range);

  // Maps. `holder` tells one handle's maps from another's. If `done` is null, map() blocks.
  void* map(const void* holder, const Queue& queue, Range range, zcopy_access access, Events after,
            Event* done);
  void unmap(const void* holder, const Queue& queue, Events after, Event* done);

  // Runs. A run is any address that tells it from other runs.
  bool is_bound();
  bool has_open_maps();
  void require_idle();
  void give_to_host(const Queue& queue);
  void lend(const void* run, const std::shared_ptr<Queue>& queue, const Loan& loan);
  // Enqueues the hand-back. settle() must follow, even if this throws.
  void reclaim(const void* run, Enqueue to, const Loan& loan);
  // Ends a loan. The host may use the bytes after `pending`, or at once if it is null.
  void settle(const void* run, const Event& pending);
  // Says that somebody has waited for `pending`.
  void forget(cl_event pending);

  // Lifetime. A storage starts with one owner, and closes when its last owner leaves.
  // Waits for the storage to be open. Returns false if it never opened, or has closed.
  bool ready();
  bool add_owner();
  // Blocks until the host memory may be freed, unless `then` is given to be called at that time.
  void remove_owner(const void* holder, const Queue& queue, std::function<void()> then);
  // Closes the storage of bound pointers, unless a run has it.
  bool close_if_idle();

 private:
  // One handle's open map. Maps through several handles may share one map of the driver's.
  struct Region {
    Range range;
    zcopy_access access;
    std::byte* address = nullptr;
    Event ready;
    bool from_driver = false;
  };
  struct Map {
    const void* holder;
    Range range;
    zcopy_access access;
    size_t depth;
    std::shared_ptr<Region> region;
  };
  // What must outlive the driver's use of the memory.
  struct Remains {
    std::shared_ptr<void> keep;
    Claim claim;
    std::vector<std::function<void()>> callbacks;
  };
  struct Borrower {
    const void* run;
    std::shared_ptr<Queue> queue;
    Loan loan;
    bool reclaimed;
  };
  enum class Direction { kUp, kDown };

  void take(Backing backing);

  std::list<Map>::iterator map_of(const void* holder);
  std::shared_ptr<Region> covering_region(Range range, zcopy_access access) const;
  std::shared_ptr<Region> open_region(const Queue& queue, Range range, zcopy_access access,
                                      Events after);
  void close_map(std::list<Map>::iterator map, const Queue& queue);

  bool keeps_map() const;
  zcopy_access kept_access() const {
    return request_.host_is_read_only ? ZCOPY_READ : ZCOPY_READ_WRITE;
  }
  bool host_is_current() const;
  void to_host(Enqueue to, std::span<const Range> results);
  const Borrower* running() const;
  void order_after_other_runs(const Queue& queue, bool also_running);
  void drop_kept_map(const Queue& queue);
  void require_open() const;
  void check_rows(Range range) const;
  void count(const Queue& queue, Direction direction, size_t bytes) const;

  void close(const Queue& queue, bool wait);
  void write_back(const Queue& queue);
  bool kernels_may_run() const;
  using Reader = std::pair<std::shared_ptr<Queue>, Event>;  // A queue that is gone is null.
  std::vector<Reader> other_readers(const Queue& queue) const;
  void wait_for_users(const Queue& queue) const;
  void let_go(const Queue& queue, bool wait, FirstFailure& failure);

  const std::shared_ptr<Workspace> workspace_;
  const Origin origin_;
  const size_t size_;
  const zcopy_access device_access_;
  Request request_;
  Choice choice_;
  std::byte* host_ = nullptr;
  bool uses_pointers_ = false;
  std::atomic<cl_mem> mem_{nullptr};
  std::atomic<bool> exposed_{false};
  std::atomic<bool> closed_{false};

  mutable std::mutex home_mutex_;
  std::shared_ptr<Queue> home_;

  std::mutex mutex_;
  std::unique_ptr<Memory> memory_;
  std::shared_ptr<Remains> remains_ = std::make_shared<Remains>();
  size_t owners_ = 1;
  SubBuffers sub_buffers_;
  std::list<Map> maps_;
  bool unwaited_ = false;  // Commands of zcopy's on this storage may not have ended.

  // The end of a copy that has its host address, which the driver's count of users does not show.
  Event copy_by_address_;
  // For memory that any queue of the context may read.
  std::shared_ptr<LeftWork> left_work_;

  bool bound_ = false;             // The host's between runs.
  std::byte* kept_map_ = nullptr;  // A map of everything, open while the storage is the host's.
  Event pending_;                  // The end of a run that is still in flight.
  std::vector<Borrower> borrowers_;
  const void* last_reclaimer_ = nullptr;  // Its hand-back comes after all others'.
};

}  // namespace zcopy::core
