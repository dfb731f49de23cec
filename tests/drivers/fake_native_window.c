/* Stands in for Android's libnativewindow.so. As the test layer expects, a hardware buffer starts
 * with a descriptor of its memory. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  uint32_t width, height, layers, format;
  uint64_t usage;
  uint32_t stride, rfu0;
  uint64_t rfu1;
} Description;

typedef struct {
  int fd;
  int references;
  uint32_t format;
} HardwareBuffer;

int AHardwareBuffer_allocate(const Description* wanted, HardwareBuffer** out) {
  const uint64_t gpu_data_buffer = 1 << 24;
  if (wanted->format != 0x21 || wanted->height != 1 || wanted->layers != 1 ||
      (wanted->usage & gpu_data_buffer) == 0 || wanted->rfu0 != 0 || wanted->rfu1 != 0)
    return -22;
  *out = malloc(sizeof **out);
  **out = (HardwareBuffer){memfd_create("zcopy-test", 0), 1, wanted->format};
  return ftruncate((*out)->fd, wanted->width);
}

void AHardwareBuffer_describe(const HardwareBuffer* buffer, Description* out) {
  *out = (Description){.format = buffer->format};
}

void AHardwareBuffer_acquire(HardwareBuffer* buffer) {
  __atomic_add_fetch(&buffer->references, 1, __ATOMIC_SEQ_CST);
}

void AHardwareBuffer_release(HardwareBuffer* buffer) {
  if (__atomic_sub_fetch(&buffer->references, 1, __ATOMIC_SEQ_CST) > 0) return;
  close(buffer->fd);
  free(buffer);
}
