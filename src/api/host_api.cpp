// The entry points that allocate and register host memory. They work in a forked child too.
#include "api/boundary.hpp"
#include "storage/registry.hpp"
#include "system/cuda_block.hpp"

using namespace zcopy::core;

zcopy_status zcopy_host_allocate(size_t bytes, void** out_ptr) {
  try {
    void*& ptr = required(out_ptr, "the place for the result");
    ptr = nullptr;
    ptr = allocate_cuda_block(bytes);
    // Wrapping or importing a block costs more than copying it, so it pays only if that is kept.
    if (ptr != nullptr)
      logging_failure("registering a host block", [&] {
        register_range({address_of(ptr), bytes});
      });
    if (ptr == nullptr) ptr = allocate_host_block(bytes).release();
    return ZCOPY_OK;
  } catch (...) {
    return record_failure(__func__);
  }
}

void zcopy_host_free(void* ptr) {
  const auto block = cuda_block_at(ptr);
  if (!block) return FreeBlock()(static_cast<std::byte*>(ptr));
  if (!driver_lost_to_fork())
    logging_failure("unregistering a host block", [&] {
      unregister_range({address_of(ptr), block->bytes});
    });
  logging_failure("freeing a host block", [&] { free_cuda_block(ptr); });
}

zcopy_status zcopy_host_register(const void* ptr, size_t bytes) {
  if (driver_lost_to_fork() || bytes == 0) return ZCOPY_OK;
  return guarded(__func__, [&] { register_range(host_addresses(ptr, bytes)); });
}

zcopy_status zcopy_host_unregister(const void* ptr, size_t bytes) {
  if (driver_lost_to_fork() || bytes == 0) return ZCOPY_OK;
  return guarded(__func__, [&] {
    if (unregister_range(host_addresses(ptr, bytes))) return;
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the ", bytes, " bytes at ", ptr,
         " are not registered; pass the very pointer and size that zcopy_host_register got");
  });
}
