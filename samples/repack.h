/* A layout of our own for GGUF's Q4_0 and Q8_0.
 *
 * As stored, each block of 32 weights is a scale of two bytes, and then 16 or 32 bytes of quantised
 * values. No block is aligned for a wide load, so this puts all values first, and all scales after.
 */
#ifndef ZCOPY_SAMPLES_REPACK_H
#define ZCOPY_SAMPLES_REPACK_H

#define REPACK_KEY "values-then-scales 1"

/* One work-item for each block, which has `vectors` times 16 bytes of values. */
#define REPACK_SOURCE                                                                      \
  "kernel void repack(global const uchar* from, global uchar16* to, uint vectors) {\n"     \
  "  const size_t block = get_global_id(0);\n"                                             \
  "  from += block * (2 + 16 * vectors);\n"                                                \
  "  for (uint i = 0; i < vectors; ++i) to[block * vectors + i] = vload16(i, from + 2);\n" \
  "  global uchar2* scales = (global uchar2*)(to + get_global_size(0) * vectors);\n"       \
  "  scales[block] = vload2(0, from);\n"                                                   \
  "}\n"

#endif
