// An io's bound pointers, and the making of their buffers. Names that start at one address are one
// array, and share one buffer.
#pragma once

#include "io/binding.hpp"

namespace zcopy::core {

class BoundPointers {
 public:
  explicit BoundPointers(std::shared_ptr<Workspace> workspace)
      : workspace_(std::move(workspace)), cache_(*workspace_) {}

  // Each layout here has an address as its offset.
  //
  // Whether the name already has these very bytes, in a cl_mem that it may keep.
  static bool is_unchanged(const Binding& binding, const Layout& layout, bool is_rows);
  // Throws if the memory could never be bound. If it leads into a buffer, this binds that.
  void admit(const Layout& layout, bool is_rows, zcopy_access direction);

  void add(Binding& binding, bool is_rows);
  // Afterwards the memory may be freed, unless another name has it. No run may be in flight.
  void remove(Binding& binding);
  // Drops the binding's buffer, so that its next use makes another. No run may be in flight.
  void drop_buffer(Binding& binding);

  // Throws if two outputs overlap.
  void check_outputs();
  // These give one binding, or all, a buffer if it lacks one.
  void resolve(Binding& binding, const std::shared_ptr<Queue>& queue);
  void resolve_all(const std::shared_ptr<Queue>& queue, const Event& run_in_flight);

  // A new cl_mem has the host's bytes as they are now, so it cannot be left for a later run. After
  // resolving, call the first of these if it has joined a run or gone to the host, else the second.
  void keep_new_buffers() { new_buffers_.clear(); }
  void drop_new_buffers();
  bool has_new_buffers() const { return !new_buffers_.empty(); }

  void count_run();

 private:
  struct Names {
    Binding::ByAddress::iterator first, last;
    auto begin() const { return first; }
    auto end() const { return last; }
  };

  Names names_at(const Binding& binding);
  Request request_for(const Layout& layout, bool written, bool is_rows) const;
  Request request_for(Names names) const;

  std::shared_ptr<Workspace> workspace_;
  PointerCache cache_;
  Binding::ByAddress by_address_;
  std::vector<Buffer::Ptr> new_buffers_;
  std::vector<Binding*>
      earlier_outputs_;  // For check_outputs(), kept so that it need not allocate.
};

}  // namespace zcopy::core
