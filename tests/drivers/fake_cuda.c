/* Stands in for libcuda: memory is a file in memory, and its handle is the descriptor. */
#define _GNU_SOURCE /* NOLINT */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int cuInit(unsigned flags) { return flags != 0; }

int cuMemGetAllocationGranularity(size_t* unit, const void* properties, int option) {
  *unit = 2 << 20;
  return properties == NULL || option != 0;
}

int cuMemCreate(uint64_t* handle, size_t bytes, const void* properties, uint64_t flags) {
  *handle = memfd_create("cuda", 0);
  return properties == NULL || flags != 0 || bytes % (2 << 20) != 0 ||
         ftruncate((int)*handle, (off_t)bytes);
}

int cuMemExportToShareableHandle(int* fd, uint64_t handle, int type, uint64_t flags) {
  *fd = dup((int)handle);
  return type != 1 || flags != 0;
}

int cuMemAddressReserve(void** address, size_t bytes, size_t alignment, uint64_t hint,
                        uint64_t flags) {
  *address = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return *address == MAP_FAILED || (alignment | hint | flags) != 0;
}

int cuMemMap(void* address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags) {
  return mmap(address, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)handle, 0) != address ||
         (offset | flags) != 0;
}

int cuMemSetAccess(void* address, size_t bytes, const int* access, size_t count) {
  return count != 1 || access[2] != 3 || mprotect(address, bytes, PROT_READ | PROT_WRITE);
}

int cuMemRelease(uint64_t handle) { return close((int)handle); }

int cuMemUnmap(void* address, size_t bytes) { return mprotect(address, bytes, PROT_NONE); }

int cuMemAddressFree(void* address, size_t bytes) { return munmap(address, bytes); }
