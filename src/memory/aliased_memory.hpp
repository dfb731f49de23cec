// Memory that the driver has in place at a second address, while the caller uses the first.
#pragma once

#include "opencl/memory.hpp"

namespace zcopy::core {

class AliasedMemory final : public Memory {
 public:
  AliasedMemory(std::unique_ptr<Memory> at_alias, std::byte* host)
      : Memory(at_alias->mem() != nullptr ? Mem::retain(at_alias->mem()) : Mem(), at_alias->traits),
        at_alias_(std::move(at_alias)) {
    traits.host = host;
    keep = std::move(at_alias_->keep);
  }

  void set_pointer_argument(cl_kernel kernel, cl_uint index, size_t offset) const override {
    at_alias_->set_pointer_argument(kernel, index, offset);
  }

  void* map(Enqueue to, Range range, zcopy_access host_access) override {
    at_alias_->map(to, range, host_access);
    return traits.host + range.offset;
  }
  void unmap(Enqueue to, void* /*mapped*/, Range range, zcopy_access host_access) override {
    at_alias_->unmap(to, at_alias_->traits.host + range.offset, range, host_access);
  }

  void upload(Enqueue to, Range range) override { at_alias_->upload(to, range); }
  void download(Enqueue to, Range range) override { at_alias_->download(to, range); }
  void acquire(Enqueue to) override { at_alias_->acquire(to); }
  void relinquish(Enqueue to) override { at_alias_->relinquish(to); }

 private:
  std::unique_ptr<Memory> at_alias_;
};

}  // namespace zcopy::core
