#include "check/kernels/verdict.hpp"

#include <algorithm>
#include <bit>

#include "check/host/maps.hpp"
#include "check/host/wraps.hpp"
#include "check/order/accesses.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

using instrument::Bounds;
using instrument::Site;
using tools::text;

// The bounds of memory whose size is not known, to each side of the pointer. A key still holds
// them.
constexpr int64_t kUnbounded = int64_t{1} << 42;

bool is_unbounded(const Operand& operand) {
  if (!operand.object) return operand.host != nullptr && !operand.tensor;
  const Subject& subject = *operand.object->subject;
  // The program has been promised that such an object behaves as it does with no checker.
  return !operand.object->is_image && (subject.is_exempt_from(Kind::kOutOfBoundsWrite) ||
                                       subject.is_exempt_from(Kind::kOutOfBoundsRead));
}

bool forbids(const Operand& operand, bool writing) {
  const cl_mem_flags flags = operand.object->flags();
  return writing ? operand.parameter.may_write && (flags & CL_MEM_READ_ONLY) != 0
                 : operand.parameter.may_read && (flags & CL_MEM_WRITE_ONLY) != 0;
}

// Merging a work-item's reach into the record costs atomics. Within bytes that are written already
// it could tell nothing new, unless the exact bytes matter.
void set_known_bytes(const Operand& operand, Bounds& bounds) {
  const Object& object = *operand.object;
  bounds.counts = (state().order.allows_races() && !object.subject->ignores(Kind::kRace)) ||
                  (object.family->wrap && operand.parameter.may_write);
  const bool may_be_misaligned =
      operand.wrapped_address().value_or(0) % instrument::kSinkAlignment != 0;
  if (object.is_image) {
    bounds.counts = 0;
    bounds.known_end = object.family->unwritten().covers(object.whole) || forbids(operand, true) ||
                               forbids(operand, false)
                           ? 0
                           : 1;
    return;
  }
  if (bounds.counts != 0 || may_be_misaligned || forbids(operand, true) ||
      forbids(operand, false) || operand.is_mapped_for_reading)
    return;
  for (const Span written :
       Spans(operand.range.begin, operand.range.bytes()) - object.family->unwritten()) {
    if (written.bytes() <= bounds.known_end - bounds.known_begin) continue;
    bounds.known_begin = written.begin - operand.range.begin;
    bounds.known_end = written.end - operand.range.begin;
  }
}

class Verdict {
 public:
  Verdict(const Launch& launch, Record& record) : launch_(launch), record_(record) {
    for (size_t region = 0; region < launch.operands.size(); ++region) {
      const Operand& operand = launch.operands[region];
      if (operand.object && !is_unbounded(operand)) {
        touched_.push_back({operand, record.bounds(region).begin, record.reach(region, false),
                            record.reach(region, true)});
      } else if (operand.object) {
        assume_accesses({operand}, launch.moment, *launch.use);
      }
    }
  }

  void judge() {
    for (size_t site = 1; site <= record_.kernel().sites.size(); ++site) {
      if (record_.stray_at(site).who != 0)
        report_stray(record_.kernel().sites[site - 1], record_.stray_at(site));
    }
    for (const Touched& touched : touched_) {
      check_flags(touched);
      check_alignment(touched);
      check_unwritten(touched);
    }
    for (const Touched& touched : touched_) record_reach(touched);
  }

 private:
  struct Touched {
    const Operand& operand;
    int64_t begin;
    Reach read;
    Reach written;
  };

  KernelAccess access_at(const Site& site, uint64_t item, int64_t offset) const {
    KernelAccess access{site.file, site.line, site.code, {}, offset};
    for (size_t axis = 0; axis < 3; ++axis) {
      const size_t size = std::max<size_t>(launch_.grid.size[axis], 1);
      access.work_item[axis] = launch_.grid.offset[axis] + item % size;
      item /= size;
    }
    return access;
  }

  Use use_at(const Touched& touched, const Reach::End& end) const {
    Use use = touched.operand.use_in(*launch_.use);
    use.access = access_at(*end.site, end.item, touched.begin + static_cast<int64_t>(end.offset));
    return use;
  }

  // The bytes of its family that a reach spans.
  static Spans spans_of(const Touched& touched, const Reach& reach) {
    const Operand& operand = touched.operand;
    if (operand.object->is_image) return reach.happened ? operand.object->whole : Spans();
    return reach.hull ? Spans(operand.range.begin + reach.hull->begin, reach.hull->bytes())
                      : Spans();
  }

  void report_stray(const Site& site, const instrument::Stray& stray) {
    const size_t region = stray.who % (1U << instrument::kRegionBits) - 2;
    const std::vector<instrument::Region>& regions = record_.kernel().regions;
    const Operand* operand = region < launch_.operands.size() ? &launch_.operands[region] : nullptr;
    Use use = operand != nullptr ? operand->use_in(*launch_.use) : *launch_.use;
    if (operand == nullptr && region < regions.size())
      use.argument = "the variable " + regions[region].name;
    const int64_t begin = operand != nullptr ? record_.bounds(region).begin : 0;
    const size_t bytes = operand != nullptr        ? record_.bounds(region).bytes
                         : region < regions.size() ? regions[region].bytes
                                                   : 0;
    use.access = access_at(site, stray.who >> instrument::kRegionBits, begin + stray.offset());

    const bool is_tensor = operand != nullptr && operand->tensor;
    const std::string whose = is_tensor ? "the named range's" : "the object's";
    const auto offset = static_cast<uint64_t>(stray.offset());
    const std::string place =
        bytes == 0 && !is_tensor ? "through a pointer to no object"
        : stray.offset() < 0     ? text(0 - offset, " bytes before ", whose, " start")
        : offset + site.bytes > bytes
            ? text("as far as ", offset + site.bytes - bytes, " bytes past ", whose, " end")
            : text("past ", whose, " end");
    const Subject own{operand == nullptr         ? "variable"
                      : operand->local_bytes > 0 ? "local memory"
                                                 : "pointer",
                      bytes, kNoFlags};
    report(site.writes ? Kind::kOutOfBoundsWrite : Kind::kOutOfBoundsRead,
           operand != nullptr && operand->object ? *operand->object->subject : own, use,
           text("the kernel ", site.writes ? "writes " : "reads ", place));
  }

  void check_flags(const Touched& touched) const {
    const Object& object = *touched.operand.object;
    if (forbids(touched.operand, true) && !touched.written.ends.empty()) {
      report(Kind::kForbiddenAccess, *object.subject, use_at(touched, touched.written.ends[0]),
             "the kernel writes a CL_MEM_READ_ONLY object");
    }
    if (forbids(touched.operand, false) && !touched.read.ends.empty()) {
      report(Kind::kForbiddenAccess, *object.subject, use_at(touched, touched.read.ends[0]),
             "the kernel reads what a CL_MEM_WRITE_ONLY object holds");
    }
    if (touched.operand.is_mapped_for_reading && touched.written.happened)
      report_write_to_read_map(object, touched.operand.use_in(*launch_.use));
  }

  // The kernel may have cast the pointer to a wider type than its parameter's.
  void check_alignment(const Touched& touched) const {
    const auto address = touched.operand.wrapped_address();
    if (!address || *address % touched.operand.parameter.alignment != 0) return;
    for (const Reach* reach : {&touched.read, &touched.written}) {
      if (reach->ends.empty() || *address % reach->ends[0].site->alignment == 0) continue;
      const Use use = use_at(touched, reach->ends[0]);
      if ((*address + use.access->offset) % reach->ends[0].site->alignment == 0) continue;
      return report(Kind::kMisalignedPointer, *touched.operand.object->subject, use,
                    text("the host pointer is aligned to ", alignment_of(*address),
                         " bytes, and the kernel's access needs ", reach->ends[0].site->alignment));
    }
  }

  void check_unwritten(const Touched& touched) const {
    const Object& object = *touched.operand.object;
    if (touched.read.ends.empty() || object.family->unwritten().empty()) return;
    // The launch itself may have written them first, through another argument or work-item.
    Spans own;
    for (const Touched& other : touched_) {
      if (other.operand.object->family == object.family &&
          (&other != &touched || record_.kernel().synchronises))
        own += spans_of(other, other.written);
    }
    for (const Reach::End& end : touched.read.ends) {
      // An access of which any part was written is taken to be for that part.
      const Spans bytes = object.is_image
                              ? object.whole
                              : Spans(touched.operand.range.begin + end.offset, end.site->bytes);
      if (unwritten_at(*launch_.moment, object, bytes) - own != bytes) continue;
      return report(Kind::kUninitializedRead, *object.subject, use_at(touched, end),
                    "the kernel reads bytes that nothing has written");
    }
  }

  void record_reach(const Touched& touched) const {
    const Operand& operand = touched.operand;
    const Object& object = *operand.object;
    if (!touched.read.happened && !touched.written.happened) return;
    const auto use = std::make_shared<const Use>(operand.use_in(*launch_.use));
    for (const bool writes : {false, true}) {
      const Reach& reach = writes ? touched.written : touched.read;
      if (!reach.happened) continue;
      const auto touch = [&](Spans spans, bool is_exact) {
        record_access(object, {{std::move(spans), writes, is_exact}, launch_.moment, use});
      };
      if (reach.is_dense) {
        touch(spans_of(touched, reach), true);
        continue;
      }
      touch(object.whole & Spans(operand.range.begin, operand.range.bytes()), false);
      if (!reach.is_exact || object.is_image) continue;
      const Span hull = spans_of(touched, reach).hull();
      Spans ends(hull.begin, 1);
      ends.add({hull.end - 1, hull.end});
      touch(ends, true);
    }
    const Spans written = spans_of(touched, touched.written);
    object.family->mark_written(written);
    if (object.is_image || touched.written.may_be_dense) device_wrote(object, written, *use);
  }

  const Launch& launch_;
  Record& record_;
  std::vector<Touched> touched_;
};

}  // namespace

void set_bounds(const Launch& launch, Record& record) {
  for (size_t region = 0; const Operand& operand : launch.operands) {
    Bounds& bounds = record.bounds(region++);
    if (is_unbounded(operand)) {
      bounds.begin = -kUnbounded;
      bounds.bytes = 2 * kUnbounded;
    } else if (operand.object) {
      bounds.begin =
          operand.object->is_image ? 0 : static_cast<int64_t>(operand.range.begin - operand.start);
      bounds.bytes = operand.object->is_image ? 1 : operand.range.bytes();
      set_known_bytes(operand, bounds);
    } else if (operand.host != nullptr) {
      bounds.begin = static_cast<int64_t>(operand.tensor->offset);
      bounds.bytes = operand.tensor->bytes;
    } else {
      bounds.bytes = operand.local_bytes;
    }
    if (!operand.object || is_unbounded(operand)) bounds.known_end = bounds.bytes;
    bounds.shift = std::bit_width(bounds.bytes >> 31);
    if (bounds.bytes < UINT32_MAX) bounds.shift = 0;
  }
}

bool judge_record(const Launch& launch, Record& record) {
  Verdict(launch, record).judge();
  std::string reason;
  for (size_t region = 0; const Operand& operand : launch.operands) {
    const Bounds& bounds = record.bounds(region++);
    if (!operand.object && is_unbounded(operand) &&
        (bounds.was_read != 0 || bounds.was_written != 0))
      reason = text("argument ", operand.index, " is host memory of unknown size; name its range");
  }
  if (const Site* site = record.escaped_site()) {
    reason =
        text(site->file, ':', site->line, ": it follows a pointer to memory that is no argument");
    ++state().epoch;
  }
  if (!reason.empty()) note_gap(launch.use->kernel, reason, 1);
  return reason.empty();
}

}  // namespace zcopy::checker
