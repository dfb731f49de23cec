// What an instrumented kernel calls. record.hpp explains the record, and rewriter.cpp defines the
// macros that this text does not.
//
// A work-item keeps its state in private memory. All of these functions are inlined, and an index
// is then a constant, so the state is in registers and what a kernel does not need of it vanishes.

#define ZCOPY_INLINE inline __attribute__((always_inline))
#if __OPENCL_C_VERSION__ >= 120
#define ZCOPY_FUNCTION static ZCOPY_INLINE
#else
#define ZCOPY_FUNCTION __attribute__((always_inline))
#endif

// See barriers.hpp. For the same reason the checks then only select, and a work-item keeps its last
// stray read and write until its end.
#if defined(POCL_DEVICE_ADDRESS_BITS) && ZCOPY_HAS_CONDITIONAL_BARRIER
#if !ZCOPY_PATHS_JOIN
#error PoCL may miscompile a jump out of a block that has a barrier
#endif
#define ZCOPY_AVOIDS_BRANCHES 1
#define ZCOPY_REJOIN barrier(CLK_LOCAL_MEM_FENCE)
#else
#define ZCOPY_AVOIDS_BRANCHES 0
#define ZCOPY_REJOIN
#endif

#define ZCOPY_READS 1
#define ZCOPY_WRITES 2
#define ZCOPY_SITE_MASK ((1UL << ZCOPY_SITE_BITS) - 1)

typedef struct {
  uint first, end, bytes, unused;
  ulong2 at_first, at_last;
} zcopy_extent;

typedef struct {
  zcopy_extent read, written;
  uint unused[8];
} zcopy_stripe;

typedef struct {
  long begin;
  ulong bytes, known_begin, known_end;
  uint shift, counts, was_read, was_written, unused[20];
  zcopy_stripe stripes[ZCOPY_STRIPES];
} zcopy_bounds;

typedef struct {
  uint escaped_site, unused[31];
  char zeros[ZCOPY_SINK_BYTES], junk[ZCOPY_SINK_BYTES];
  zcopy_bounds bounds[ZCOPY_BOUNDS];
  ulong2 strays[ZCOPY_SITES + 1];
} zcopy_record;

// The keys of the first and last bytes that this work-item has touched.
typedef struct {
  ulong first, last;
  uint bytes;
} zcopy_hull;

typedef struct {
  size_t base, generic_base;
  ulong bytes;
  zcopy_hull read, written;
} zcopy_region;

typedef struct {
  ulong offset;
  uint site;
  int index;
} zcopy_late_stray;

typedef struct {
  __global zcopy_record* record;
  __local char* local_sink;
  zcopy_region regions[ZCOPY_REGIONS];
  zcopy_late_stray strays[2];
} zcopy_state;
#define ZCOPY_STATE __private zcopy_state* zcopy

ZCOPY_FUNCTION ulong zcopy_item(void) {
  const ulong x = get_global_id(0) - get_global_offset(0);
  const ulong y = get_global_id(1) - get_global_offset(1);
  const ulong z = get_global_id(2) - get_global_offset(2);
  return x + get_global_size(0) * (y + get_global_size(1) * z);
}

ZCOPY_FUNCTION void zcopy_start(ZCOPY_STATE, __global zcopy_record* record) {
  zcopy->record = record;
  zcopy->strays[0].site = zcopy->strays[1].site = 0;
}

ZCOPY_FUNCTION void zcopy_open(ZCOPY_STATE, int index, size_t base, size_t generic_base,
                               ulong bytes) {
  __private zcopy_region* region = &zcopy->regions[index];
  region->base = base;
  region->generic_base = generic_base;
  region->bytes = bytes;
  region->read.first = region->written.first = ULONG_MAX;
  region->read.last = region->written.last = 0;
  region->read.bytes = region->written.bytes = 0;
}

ZCOPY_FUNCTION void zcopy_open_argument(ZCOPY_STATE, int index, size_t base, size_t generic_base) {
  __global const zcopy_bounds* bounds = &zcopy->record->bounds[index];
  zcopy_open(zcopy, index, base + bounds->begin, generic_base + bounds->begin, bounds->bytes);
}

ZCOPY_FUNCTION void zcopy_widen(__private zcopy_hull* hull, bool happens, ulong first, ulong bytes) {
  const ulong last = first + ((bytes - 1) << ZCOPY_SITE_BITS);
  hull->first = happens & (first < hull->first) ? first : hull->first;
  hull->last = happens & (last > hull->last) ? last : hull->last;
  hull->bytes += happens ? (uint)bytes : 0;
}

// `access` may be 0.
ZCOPY_FUNCTION bool zcopy_note(ZCOPY_STATE, int index, ulong offset, ulong bytes, uint site,
                               int access) {
  __private zcopy_region* region = &zcopy->regions[index];
  const ulong start = offset << ZCOPY_SITE_BITS;
  const bool is_own = ((start | ZCOPY_SITE_MASK) >= region->written.first) &
                      (start <= region->written.last);
  zcopy_widen(&region->read, (access & ZCOPY_READS) != 0 & !is_own, start + site, bytes);
  zcopy_widen(&region->written, (access & ZCOPY_WRITES) != 0, start + site, bytes);
  return true;
}

ZCOPY_FUNCTION ulong zcopy_offset(ZCOPY_STATE, int index, int space, size_t address) {
  __private zcopy_region* region = &zcopy->regions[index];
  return (long)(ptrdiff_t)(address - (space == ZCOPY_GENERIC ? region->generic_base : region->base));
}

ZCOPY_FUNCTION bool zcopy_holds(ZCOPY_STATE, int index, ulong offset, ulong bytes) {
  const ulong all = zcopy->regions[index].bytes;
  return offset < (all >= bytes ? all - bytes + 1 : 0);
}

ZCOPY_FUNCTION bool zcopy_stray(ZCOPY_STATE, int index, ulong offset, uint site) {
  const ulong who = zcopy_item() << ZCOPY_REGION_BITS | (index + 2);
  zcopy->record->strays[site] = (ulong2)(offset + who, who);
  return false;
}

#define ZCOPY_MAY_BE(its_space) \
  (space == its_space || (space == ZCOPY_GENERIC && its_space != ZCOPY_CONSTANT))

// For a pointer whose origin the source does not show. Any region may hold it.
ZCOPY_FUNCTION bool zcopy_search(ZCOPY_STATE, int space, size_t address, ulong bytes, uint site,
                                 int access) {
#define ZCOPY_TRY(index, its_space)                                      \
  if (ZCOPY_MAY_BE(its_space)) {                                         \
    const ulong offset = zcopy_offset(zcopy, index, space, address);     \
    if (zcopy_holds(zcopy, index, offset, bytes))                        \
      return zcopy_note(zcopy, index, offset, bytes, site, access);      \
  }
  ZCOPY_EACH_REGION(ZCOPY_TRY)

  int nearest = -1;
  ulong least = ULONG_MAX, stray_offset = 0;
#define ZCOPY_MEASURE(index, its_space)                                                        \
  if (ZCOPY_MAY_BE(its_space)) {                                                               \
    const ulong offset = zcopy_offset(zcopy, index, space, address);                           \
    const ulong away = (long)offset < 0 ? -offset : sub_sat(offset, zcopy->regions[index].bytes); \
    if (away < least) least = away, nearest = index, stray_offset = offset;                    \
  }
  ZCOPY_EACH_REGION(ZCOPY_MEASURE)
  if (ZCOPY_MAY_ESCAPE && space != ZCOPY_LOCAL && least > 0) {
    zcopy->record->escaped_site = site;
    return true;
  }
  return zcopy_stray(zcopy, nearest, stray_offset, site);
}

// Whether the access may go ahead.
ZCOPY_FUNCTION bool zcopy_admit(ZCOPY_STATE, int index, int space, size_t address, ulong bytes,
                                uint site, int access) {
  if (index == ZCOPY_UNCHECKED) return true;
#if ZCOPY_SEARCHES
  if (index == ZCOPY_UNKNOWN) return zcopy_search(zcopy, space, address, bytes, site, access);
#endif
  const ulong offset = zcopy_offset(zcopy, index, space, address);
  const bool holds = zcopy_holds(zcopy, index, offset, bytes);
#if ZCOPY_AVOIDS_BRANCHES
  __private zcopy_late_stray* stray = &zcopy->strays[(access & ZCOPY_WRITES) != 0];
  stray->offset = holds ? stray->offset : offset;
  stray->site = holds ? stray->site : site;
  stray->index = holds ? stray->index : index;
  zcopy_note(zcopy, index, offset, bytes, site, holds ? access : 0);
  return holds;
#else
  if (__builtin_expect(holds, 1)) return zcopy_note(zcopy, index, offset, bytes, site, access);
  return zcopy_stray(zcopy, index, offset, site);
#endif
}

// Each of these returns the pointer, or else a sink at which the access does no damage. The access
// starts `skip` bytes after the pointer.
#define ZCOPY_GUARD(name, qualifier, space, unless, sink)                                        \
  ZCOPY_FUNCTION qualifier char* name(ZCOPY_STATE, int index, uint site, int access, uint skip,  \
                                      ulong bytes, qualifier char* pointer) {                    \
    if (unless || zcopy_admit(zcopy, index, space, (size_t)(pointer + skip), bytes, site, access)) \
      return pointer;                                                                            \
    return sink;                                                                                 \
  }
#define ZCOPY_GLOBAL_SINK (access & ZCOPY_WRITES ? zcopy->record->junk : zcopy->record->zeros)

ZCOPY_GUARD(zcopy_global, __global, ZCOPY_GLOBAL, false, ZCOPY_GLOBAL_SINK)
ZCOPY_GUARD(zcopy_local, __local, ZCOPY_LOCAL, false, zcopy->local_sink)
#if ZCOPY_USES_CONSTANT
__constant long16 zcopy_zeros[ZCOPY_SINK_BYTES / sizeof(long16)] = {(long16)(0)};
ZCOPY_GUARD(zcopy_constant, __constant, ZCOPY_CONSTANT, false, (__constant char*)zcopy_zeros)
#endif
#if ZCOPY_USES_GENERIC
ZCOPY_GUARD(zcopy_generic, __generic, ZCOPY_GENERIC,
            (index == ZCOPY_UNKNOWN && to_private(pointer) && !to_global(pointer)),
            ZCOPY_GLOBAL_SINK)
#define ZCOPY_GENERIC_ADDRESS(pointer) (size_t)(__generic char*)(pointer)
#else
#define ZCOPY_GENERIC_ADDRESS(pointer) 0
#endif

// For one side of an asynchronous copy.
ZCOPY_FUNCTION bool zcopy_admit_copy(ZCOPY_STATE, int index, int space, size_t address,
                                     ulong element_bytes, ulong count, ulong stride, uint site,
                                     int access) {
  return count == 0 || zcopy_admit(zcopy, index, space, address,
                                   ((count - 1) * stride + 1) * element_bytes, site, access);
}

// Atomics are slow, so each is tried only after a plain read says that it would change something.
ZCOPY_FUNCTION void zcopy_merge(__global const zcopy_bounds* bounds, __global uint* was_touched,
                                volatile __global zcopy_extent* extent, zcopy_hull hull) {
  if (hull.last == 0) return;
  if (*was_touched == 0) *was_touched = 1;
  const ulong first = hull.first >> ZCOPY_SITE_BITS, last = hull.last >> ZCOPY_SITE_BITS;
  if (first >= bounds->known_begin && last < bounds->known_end) return;
  const uint low = (uint)(first >> bounds->shift), high = (uint)(last >> bounds->shift) + 1;
  if (low < extent->first && low < atomic_min(&extent->first, low))
    extent->at_first = (ulong2)(hull.first, zcopy_item());
  if (high > extent->end && high > atomic_max(&extent->end, high))
    extent->at_last = (ulong2)(hull.last, zcopy_item());
  if (bounds->counts) atomic_add(&extent->bytes, hull.bytes);
}

ZCOPY_FUNCTION void zcopy_close(ZCOPY_STATE, int index) {
  __global zcopy_bounds* bounds = &zcopy->record->bounds[index];
  const size_t group = get_group_id(0) + get_group_id(1) + get_group_id(2);
  __global zcopy_stripe* stripe = &bounds->stripes[group % ZCOPY_STRIPES];
  zcopy_merge(bounds, &bounds->was_read, &stripe->read, zcopy->regions[index].read);
  zcopy_merge(bounds, &bounds->was_written, &stripe->written, zcopy->regions[index].written);
}

#if ZCOPY_AVOIDS_BRANCHES
ZCOPY_FUNCTION void zcopy_flush_stray(ZCOPY_STATE, zcopy_late_stray stray) {
  if (stray.site != 0) zcopy_stray(zcopy, stray.index, stray.offset, stray.site);
}

// On PoCL, every kernel ends with a barrier anyway.
ZCOPY_FUNCTION void zcopy_before_closing(ZCOPY_STATE) {
  barrier(CLK_LOCAL_MEM_FENCE);
  zcopy_flush_stray(zcopy, zcopy->strays[0]);
  zcopy_flush_stray(zcopy, zcopy->strays[1]);
}
#else
#define zcopy_before_closing(state)
#endif

// It is defined at the end, where the program's constants are known.
ZCOPY_FUNCTION void zcopy_open_constants(ZCOPY_STATE);
