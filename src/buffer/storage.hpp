// One allocation. It keeps the Ownership of the bytes, carries out the hand-overs that each step
// calls for, and tracks the work that may still use them. Buffers are handles on a Storage.
//
// Every method is thread-safe.
#pragma once

#include <functional>

#include "buffer/sub_buffers.hpp"
#include "memory/image_view.hpp"
#include "ownership/claims.hpp"
#include "ownership/in_flight.hpp"
#include "ownership/maps.hpp"
#include "ownership/ownership.hpp"
#include "workspace/workspace.hpp"

namespace zcopy::core {

// The bytes that one run reads and writes. Each list is in order, with no overlaps.
struct Loan {
  std::shared_ptr<Queue> queue;
  std::vector<Range> inputs;
  std::vector<Range> outputs;
  // The staged images among them, each with the direction of its name.
  std::vector<std::pair<ImageView*, zcopy_access>> images{};
};

// What belongs to one buffer and its views, and not to other buffers that share its storage.
struct Holder {
  Holder(std::shared_ptr<Queue> queue, bool is_bound)
      : home(std::move(queue)), bound(is_bound), settled(is_bound), launches(!is_bound) {}

  std::shared_ptr<Queue> home;  // Where its maps, copies and release are ordered.
  std::atomic<bool> bound;
  std::atomic<bool> settled;  // It is bound, and the bytes have reached the host.
  bool launches;              // Whether kernels may be using it outside any run.
  bool parked = false;        // No name is bound to it, so it goes if it is in the way.
  bool doomed = false;
  std::atomic<bool> gone{false};
};

class Storage {
 public:
  enum class Origin {
    kWrapped,    // The caller's memory, behind a buffer.
    kAllocated,  // The storage's own memory.
    kPointer,    // The caller's memory, behind a binding of a pointer.
  };

  // Null if another storage has claimed some of the host memory.
  static std::shared_ptr<Storage> open(std::shared_ptr<Workspace> workspace, Origin origin,
                                       const Request& request,
                                       const std::shared_ptr<Holder>& first);
  Storage(std::shared_ptr<Workspace> workspace, Origin origin, Request request);

  // Waits until it is whole. False if it never became so, or has closed.
  bool is_open();
  // Waits for a blocking release that is under way. False if its claim may last beyond that.
  bool outwait();

  // A name that gets a new array in every step reuses its staged storage, which costs a fraction of
  // closing one and opening another. Vacating drops the claim on the old array. It is false if the
  // storage is in use or another thread has found it, and it must then be released.
  static bool vacate(const std::shared_ptr<Storage>& storage);
  // Claims the request's memory. It is false if that differs in more than its address, or has
  // another claim, and the storage must then be released.
  static bool occupy(const std::shared_ptr<Storage>& storage, const Request& request);

  // These never change once it is open, except between those two calls.
  Workspace& workspace() const { return *workspace_; }
  Origin origin() const { return origin_; }
  const Request& request() const { return request_; }
  size_t size() const { return request_.bytes; }
  zcopy_access device_access() const { return request_.device_access; }
  const Choice& choice() const { return choice_; }
  cl_mem mem() const { return mem_; }
  bool uses_pointers() const { return mem_ == nullptr && size() > 0; }
  // The address of every map, if it is fixed and the host may keep it between runs.
  std::byte* host() const { return host_; }
  Range addresses() const {
    return host_ != nullptr ? Range{address_of(host_), size()} : request_.addresses();
  }
  // Whether a binding of these addresses, in that context, can use this storage's cl_mem.
  bool starts_with(Range addresses, cl_context context) const {
    return origin_ != Origin::kPointer && address_of(host_) == addresses.offset &&
           addresses.bytes <= size() && !request_.is(kImage) && request_.written_rows.empty() &&
           mem_ != nullptr && workspace_->context() == context;
  }
  // Whether another storage has ever claimed some of the same host memory.
  bool has_neighbours() const { return has_neighbours_; }

  // Says that the user has been given the means to launch kernels on it.
  void expose() { exposed_.store(true, std::memory_order_relaxed); }

  // storage.cpp: holders, views and the end.
  bool add_holder(const std::shared_ptr<Holder>& holder);
  // The holder that a pointer to the memory stands for: a bound one, or else the oldest.
  std::shared_ptr<Holder> first_holder();
  // For the last holder, blocks until host memory may be freed, unless `then` is given to be called
  // at that time.
  void drop_holder(Holder& holder, const void* handle, std::function<void()> then);
  // False if the holder has gone, or is going.
  bool set_parked(Holder& holder, bool parked);
  void drop_parked();
  // Closes it, whatever holders it has, unless a run or a map is open.
  bool evict();
  std::shared_ptr<Queue> home_of(const Holder& holder);
  void move_home(Holder& holder, const std::shared_ptr<Queue>& queue);
  // The sub-buffer is null if there can be none.
  cl_mem add_view(Range range);
  void remove_view(const Holder& holder, const void* handle, Range range);
  void set_pointer_argument(cl_kernel kernel, cl_uint index, size_t offset);
  // Blocks until the work that uses it now has ended, or else keeps `kept` until then.
  void await_work(const Holder& holder, const std::shared_ptr<void>& kept);

  // storage_images.cpp: images of its bytes. `room` is what the parent has from the image's offset.
  void add_image(const std::shared_ptr<ImageView>& image, zcopy_access access, size_t room);
  void remove_image(const Holder& holder, ImageView& image);

  // storage_maps.cpp: maps, copies and questions. `handle` tells one handle's maps from another's.
  void check_map(const void* handle, Range range, zcopy_access access);
  // Blocks if `done` is null.
  void* map(const void* handle, const Queue& queue, Range range, zcopy_access access, Events after,
            Event* done);
  void unmap(const void* handle, const Queue& queue, Events after, Event* done);
  // For a handle that is going, and that may have a map.
  void give_up_map(const void* handle, const Queue& queue);
  // Whether a copy can name the cl_mem in a command. Otherwise it needs a map.
  bool takes_commands(bool is_target);
  Range widen(Range range);
  void require_whole_rows(Range range);
  // Orders the queue's later commands after all use of the storage, and counts them as use.
  void use_on(const Queue& queue, bool writes_host = false);
  // Makes the release wait for commands that name this storage's host memory without using it.
  // False if it is too late.
  bool outlast(const Work& work);
  // Call this before enqueuing a command that reads the host's bytes.
  void await_host_bytes(const Queue& queue);
  Ownership state();
  void check_unmap(const void* handle);
  bool is_mapped_for_writing();
  // Whether the device's use of the bytes forbids reading them, or writing them, by another way.
  bool device_forbids(Range range, bool writing);

  // storage_hand_overs.cpp: bindings and runs.
  void check(Step step);
  // Blocks until the host may use the bytes. `by_handle` is false if a pointer stood for the
  // buffer.
  void bind(Holder& holder, bool by_handle);
  void rest(const Queue& queue, bool wait);
  void unbind(Holder& holder);
  // For a queue that will read or write the same host memory by another way: orders it after all
  // use that conflicts, even in another context. Returns whether there was any.
  bool order_before(const Queue& queue, bool writing);
  // Whether no run is open and no work is in flight.
  bool is_idle();
  void check_begin(const Loan& loan);
  // Whether begin() must not even be called before the producer has written: OpenCL may take the
  // source of an upload at any time, and the sync call of a dma-buf is made at once.
  bool begins_on_host(const Loan& loan) const {
    if (!loan.inputs.empty() &&
        (choice_.placement == ZCOPY_MIRRORED || choice_.placement == ZCOPY_STAGED))
      return true;
    return request_.is(kDescriptor) && request_.as<DescriptorMemory>()->mapped->is_dma_buf &&
           (choice_.route == ZCOPY_ROUTE_USE_HOST_PTR || choice_.route == ZCOPY_ROUTE_STAGED);
  }
  // The loan must last until end(), which must follow even if this throws. `host_is_final` says
  // that no other work is to write the host's bytes.
  void begin(const Loan& loan, bool host_is_final);
  // Enqueues the hand-back. The run is over even if this throws, and ended() must follow.
  void end(const Loan& loan, Enqueue to, uint64_t& work);
  // Says that the run's work ends with `event`, or has ended if that is null.
  void ended(uint64_t work, const Event& event);

 private:
  using Lock = std::unique_lock<Mutex<Rank::kStorage>>;
  using Ranges = std::span<const Range>;
  struct Remains;

  // Takes the lock, and tries again to close maps whose handles have gone.
  Lock enter();
  Transition allowed(Step step) const;
  void commit(const Transition& change);
  Step begin_step(const Loan& loan) const;
  uint64_t lead(const Queue& queue);
  void track_kernels(const Holder& holder);
  void keep_until_work_ends(const std::shared_ptr<void>& kept);
  void wait_for_work(Lock& lock, const InFlight::Entries& entries, const Queue* own);
  void wait_for_work(Lock& lock, const Queue& own) {
    wait_for_work(lock, in_flight_.remaining(), &own);
  }
  void bind(Lock& lock, Holder& holder, bool by_handle);
  void upload_all(const Queue& queue);

  bool copies_eagerly() const {
    return choice_.placement == ZCOPY_STAGED && workspace_->device().has(Quirk::kEagerWrites);
  }
  void await_arrival(const Queue& queue);
  bool keeps_map() const;
  zcopy_access kept_access() const {
    return request_.host_is_read_only ? ZCOPY_READ : ZCOPY_READ_WRITE;
  }
  void to_host(Enqueue to, Ranges results);
  void to_device(Enqueue to, Ranges inputs);
  void drop_kept_map(const Queue& queue);
  void spoil_outputs(const Loan& loan);
  bool host_may_be_shared();

  std::string share_image(ImageView& image, cl_mem_flags flags, size_t room);
  void lend_images(const Loan& loan);
  void take_back_images(const Loan& loan);
  void collect_images(const Queue& queue);

  Maps::Map& map_of(const void* handle);
  Maps::Region* region_for(const void* handle, Range range, zcopy_access access);
  Maps::Region* open_region(const void* handle, const Queue& queue, Range range,
                            zcopy_access access, Events after, bool blocks);
  void close_map(const void* handle, const Queue& queue, bool written = true);
  void close_or_orphan_map(const void* handle, const Queue& queue, bool written = true);

  std::vector<Work> work_on_pinned_bytes();
  void close(Lock& lock, const Holder& holder, const Transition& change, bool wait,
             std::vector<Work> others);
  void write_back(const Queue& queue, Ranges results);
  void let_go(Lock& lock, const Holder& holder, bool wait, bool fragile, FirstFailure& failure);

  const std::shared_ptr<Workspace> workspace_;
  const Origin origin_;
  Request request_;
  Choice choice_;
  cl_mem mem_ = nullptr;
  std::byte* host_ = nullptr;
  std::atomic<bool> exposed_{false};
  std::atomic<bool> has_neighbours_{false};
  enum class End { kNotBegun, kWaiting, kOver, kLeftToDriver };
  std::atomic<End> end_{End::kNotBegun};

  Mutex<Rank::kStorage> mutex_;  // Guards the rest, and the holders' fields.
  Ownership state_{.side = Ownership::Side::kNobody, .unbound = 0};
  InFlight in_flight_;
  InFlight bystanders_;  // Work that only the last release has to wait for.
  Maps maps_;
  std::list<std::shared_ptr<Holder>> holders_;
  std::vector<const Loan*> loans_;
  bool maps_have_overlapped_ = false;       // Or one was enqueued before the last had run.
  std::optional<bool> host_may_be_shared_;  // Found when first needed, as that is slow.
  std::byte* kept_map_ = nullptr;  // A map of everything, open while the host has the bytes.
  MemoryPtr memory_;               // Null if there are no bytes.
  SubBuffers sub_buffers_;
  std::vector<std::shared_ptr<ImageView>> images_;
  std::shared_ptr<Remains> remains_;
};

}  // namespace zcopy::core
