// The back end for any cl_mem that the host reaches through the driver's maps.
#pragma once

#include "memory/memory.hpp"

namespace zcopy::core {

Mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host = nullptr);

class ClMemory : public Memory {
 public:
  explicit ClMemory(Mem mem) : mem_(std::move(mem)) {}

  cl_mem mem() const override { return mem_.get(); }
  bool takes_commands() const override { return true; }
  void* map(Enqueue to, Range range, zcopy_access host_access) override;
  void unmap(Enqueue to, void* mapped, Range range, zcopy_access host_access) override;
  void when_unused(const LastUses& /*last_uses*/, std::function<void()> then) override {
    when_destroyed(std::move(then));
  }
  void when_destroyed(std::function<void()> then) const;

 private:
  Mem mem_;
};

// An import that the host has no mapping of. Drivers may refuse all host access to it.
class UnmappedImport final : public ClMemory {
 public:
  using ClMemory::ClMemory;
  bool may_stay_mapped() const override { return false; }
};

}  // namespace zcopy::core
