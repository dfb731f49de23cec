// A root stands for one buffer that is not a view, together with all its views. A storage has
// several if the same read-only bytes are wrapped twice, or if several ios bind one pointer.
#pragma once

#include <map>

#include "opencl/queue.hpp"

namespace zcopy::core {

class Root {
 public:
  enum class Role {
    kUnbound,
    kBinding,  // Bound, and a thread is waiting for the bytes to reach the host.
    kBound,
    // A pointer to its memory has bound it, or its binding has failed half-way. Its user may not
    // know that it is bound, and so may still launch kernels on it.
    kBoundUnknowingly,
    kCached,    // Bound, but to no name. It is dropped if it is in the way.
    kEvicting,  // It was cached, and a thread is about to drop it.
    kGone,
  };

  Root(std::shared_ptr<Queue> first_queue, Role role)
      : queue(std::move(first_queue)), role_(role) {}

  // These need no lock.
  Role role() const { return role_; }
  bool is_gone() const { return role_ == Role::kGone; }
  bool is_bound() const {
    const Role now = role_;
    return now != Role::kUnbound && now != Role::kGone;
  }
  bool may_launch_outside_runs() const {
    const Role now = role_;
    return now == Role::kUnbound || now == Role::kBinding || now == Role::kBoundUnknowingly;
  }

  // Where its maps, copies and release are ordered. The storage's lock guards it.
  std::shared_ptr<Queue> queue;

 private:
  friend class Roots;
  std::atomic<Role> role_;
  uint64_t number_ = 0;
};

// One storage's roots. Thousands of ios may share one, so no step looks at all the bound ones.
class Roots {
 public:
  using OldestFirst = std::map<uint64_t, std::shared_ptr<Root>>;

  void add(const std::shared_ptr<Root>& root) {
    root->number_ = ++last_number_;
    group_of(root->role()).emplace(root->number_, root);
  }

  // It cannot fail. With kGone it removes the root, to which the caller must have a reference.
  void set_role(Root& root, Root::Role role) {
    auto node = group_of(root.role()).extract(root.number_);
    root.role_ = role;
    if (role != Root::Role::kGone) group_of(role).insert(std::move(node));
  }

  void remove_all() {
    for (OldestFirst* group : {&bound_, &unbound_, &cached_}) {
      for (const auto& [number, root] : *group) root->role_ = Root::Role::kGone;
      group->clear();
    }
  }

  const OldestFirst& unbound() const { return unbound_; }
  std::shared_ptr<Root> any_cached() const { return oldest_in(cached_); }
  // The one that a pointer to the memory stands for: a bound one if there is any. Null if none is
  // left.
  std::shared_ptr<Root> first() const {
    if (!bound_.empty()) return oldest_in(bound_);
    return oldest_in(unbound_.empty() ? cached_ : unbound_);
  }

 private:
  static std::shared_ptr<Root> oldest_in(const OldestFirst& group) {
    return group.empty() ? nullptr : group.begin()->second;
  }
  OldestFirst& group_of(Root::Role role) {
    if (role == Root::Role::kUnbound) return unbound_;
    return role == Root::Role::kCached || role == Root::Role::kEvicting ? cached_ : bound_;
  }

  OldestFirst unbound_;
  OldestFirst bound_;
  OldestFirst cached_;
  uint64_t last_number_ = 0;
};

}  // namespace zcopy::core
