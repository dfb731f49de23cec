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
  void when_unused(const Queue& queue, std::function<void()> then) override;

 private:
  Mem mem_;
};

}  // namespace zcopy::core
