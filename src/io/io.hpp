// A set of named bindings, and the runs that give them to the device.
#pragma once

#include <map>

#include "buffer/buffer.hpp"
#include "buffer/requests.hpp"
#include "io/parking.hpp"

namespace zcopy::core {

class Io {
 public:
  explicit Io(std::shared_ptr<Workspace> workspace)
      : workspace_(std::move(workspace)), queue_(workspace_->queue()) {}
  ~Io();

  // The direction is ZCOPY_READ for an input, ZCOPY_OVERWRITE for an output, or ZCOPY_READ_WRITE.
  void set_pointer(std::string_view name, zcopy_access direction, const void* host, size_t bytes,
                   Rows rows = {});
  // Binds all of them, whole, or none.
  void set_buffers(std::string_view name, zcopy_access direction,
                   std::span<const Buffer::Ptr> parts);
  void set_buffer(std::string_view name, zcopy_access direction, Buffer::Ptr buffer,
                  size_t used_bytes);
  // Null means the workspace's.
  void set_queue(const std::shared_ptr<Queue>& queue);
  void unbind(std::string_view name);
  const Choice& choice(std::string_view name);
  // With no placement, zcopy chooses.
  void prefer(std::string_view name, std::optional<zcopy_placement> placement);

  // What tuning must know of a name.
  struct Name {
    std::string text;
    zcopy_access direction;
    std::optional<zcopy_placement> preferred;
    Rows host_rows;                    // For a pointer: its bytes, at their addresses.
    std::vector<Buffer::Ptr> buffers;  // Otherwise: a buffer, or the parts of a frame.
  };
  // Waits until the host may use every pointer's bytes, and treats each as one that stays bound.
  std::vector<Name> settle();

  void begin(Events after = {});
  // These are for use inside a run. The first is the whole of what was bound.
  const Buffer& bound_buffer(std::string_view name, const char* call);
  Buffer::Ptr run_buffer(std::string_view name);
  void end(Events after);
  Event end_async(Events after);
  // The same with no event, which saves NVIDIA 5 microseconds. wait() then finishes the queue, so
  // nobody else should be using that. False, having done nothing, if the run needs an event.
  bool end_unmarked();
  void wait();
  void require_run(const char* call) const;

 private:
  static constexpr size_t kRunsToRepayPinning = 4;

  struct Binding;
  using ByAddress = std::multimap<std::byte*, Binding*>;

  struct Binding {
    const char* name = nullptr;
    zcopy_access direction = ZCOPY_READ;
    size_t bytes = 0;
    // For a pointer this is made only when it is needed, because while names are being rebound one
    // by one their memory may overlap in ways that no run will see.
    Buffer::Ptr buffer;
    std::optional<ByAddress::iterator> pointer;
    Rows rows;  // If a pointer was bound as rows. Its offset is zero.
    bool is_interleaved =
        false;  // It is an output, and another lies between its rows or around it.
    // A frame's further parts have bindings of their own, whose keys no C string can name.
    size_t further_parts = 0;

    std::optional<zcopy_placement> preferred;  // It lasts while the name gets other memory.

    // Wrapping often pays only over several runs: a mirroring driver pins. Once a name has been
    // rebound sooner than that, such pointers are staged until one stays for as long.
    size_t runs = 0;  // Since the name was last set.
    bool is_rebound_often = false;
    std::shared_ptr<Scratch> scratch;  // Set while it is staged for that reason.
    Buffer::Ptr vacated;               // The last pointer's buffer, for the next one.
    // This many more registered pointers are pinned at first sight, and later ones at their second.
    size_t credit = 16;

    bool is_usable() const { return buffer && !buffer->detached(); }
    void drop_scratch() {
      vacated.reset();
      scratch.reset();
    }
    Rows rows_at(size_t offset) const {
      return rows.count > 0 ? rows.at(offset) : Rows::of({offset, bytes});
    }
  };

  // All that a run needs of one storage. These are reused, so that a steady run allocates nothing.
  struct Entry {
    Storage* storage = nullptr;
    const char* name = nullptr;
    Loan loan;
    uint64_t work = 0;
  };

  // io_bindings.cpp
  Binding& bound(std::string_view name);
  void check_settable(std::string_view name, zcopy_access direction) const;
  Binding& replace(std::string_view name, zcopy_access direction, size_t bytes);
  void put_away(Binding& binding, const Buffer::Ptr& buffer);
  void let_go(Binding& binding);
  void check_bindable(std::string_view name, zcopy_access direction, const Buffer& buffer) const;
  void drop_further_parts(Binding& binding);

  // io_pointers.cpp
  Request request_for(std::byte* host, size_t bytes, bool written, bool as_rows) const;
  bool is_costly_to_share(const Request& request) const;
  static bool can_keep(const Binding& binding, Range addresses);
  bool is_worth_keeping(Binding& binding, Range addresses);
  Buffer::Ptr open_pointer(Binding& leader, Request request);
  void resolve(std::byte* host);
  void reopen(Binding& binding);
  void check_outputs();
  void resolve_all();
  void drop_new_pointers();

  // io_runs.cpp
  void plan();
  void check_staged_images() const;
  bool is_planned(const Storage* storage) const;
  bool has_company() const;
  void check_plan(bool in_company) const;
  bool order_after_neighbours(bool in_company) const;
  void hand_back(Enqueue last, FirstFailure& failure);
  std::vector<cl_event> with_gates(Events after) const;
  void ended(const Event& event);
  void require_no_run(const char* what) const;

  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Queue> queue_;
  std::map<std::string, Binding, std::less<>> bindings_;
  ByAddress pointers_;
  std::vector<Buffer::Ptr> new_pointers_;  // Buffers made for a run that has yet to begin.
  Parking parking_{workspace_->device()};
  std::vector<Binding*> order_;
  std::vector<Binding*> open_outputs_;  // For check_outputs().
  std::vector<Binding*> same_address_;  // For resolve().
  std::vector<Entry> entries_;
  std::span<Entry> planned_;
  bool in_run_ = false;
  std::vector<Event> gates_;  // What the open run began after.
  Event in_flight_;
  bool is_unmarked_ = false;
  std::vector<std::pair<std::shared_ptr<Storage>, uint64_t>> unmarked_work_;
};

}  // namespace zcopy::core
