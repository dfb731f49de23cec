#include "check/kernels/record.hpp"

namespace zcopy::checker {

using instrument::kSiteBits;

Record::Record(std::shared_ptr<const Instrumented> instrumented)
    : instrumented_(std::move(instrumented)), words_(total_bytes() / sizeof(uint64_t)) {
  for (size_t region = 0; region < bounds_count(kernel()); ++region) bounds(region) = {};
}

size_t Record::strays_offset() const {
  return bounds_offset() + bounds_count(kernel()) * sizeof(instrument::Bounds);
}

size_t Record::total_bytes() const {
  return strays_offset() + (kernel().sites.size() + 1) * sizeof(instrument::Stray);
}

instrument::Bounds& Record::bounds(size_t region) {
  return at<instrument::Bounds>(bounds_offset() + region * sizeof(instrument::Bounds));
}

const instrument::Stray& Record::stray_at(size_t site) {
  return at<instrument::Stray>(strays_offset() + site * sizeof(instrument::Stray));
}

const instrument::Site* Record::site_numbered(uint64_t number) const {
  return number > 0 && number <= kernel().sites.size() ? &kernel().sites[number - 1] : nullptr;
}

const instrument::Site* Record::escaped_site() {
  return site_numbered(at<instrument::Header>(0).escaped_site);
}

cl_mem Record::upload(cl_context context) {
  cl_mem mem =
      next.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, total_bytes(), words_.data(), nullptr);
  if (mem != nullptr) mem_.reset(mem, next.clReleaseMemObject);
  return mem;
}

void Record::request() {
  if (launched_ && read_ == nullptr && !has_arrived_ &&
      next.clEnqueueReadBuffer(instrumented_->queue.get(), mem_.get(), CL_FALSE, 0, total_bytes(),
                               words_.data(), 0, nullptr, &read_) != CL_SUCCESS)
    read_ = nullptr;
}

bool Record::receive() {
  if (read_ == nullptr) return true;
  if (!wait_unless_held_up(instrumented_->queue.get(), read_)) return false;
  // Polling is no synchronisation point, and this call now returns at once.
  has_arrived_ = next.clWaitForEvents(1, &read_) == CL_SUCCESS;
  next.clReleaseEvent(std::exchange(read_, nullptr));
  return true;
}

Reach Record::reach(size_t region, bool written) {
  const instrument::Bounds& all = bounds(region);
  instrument::Extent sum;
  for (const instrument::Stripe& stripe : all.stripes) {
    const instrument::Extent& part = written ? stripe.written : stripe.read;
    if (part.first < sum.first) sum.at_first = part.at_first;
    if (part.end > sum.end) sum.at_last = part.at_last;
    sum.first = std::min(sum.first, part.first);
    sum.end = std::max(sum.end, part.end);
    sum.bytes += part.bytes;
  }
  Reach reach{(written ? all.was_written : all.was_read) != 0};
  const auto site_of = [&](const instrument::Witness& witness) {
    return site_numbered(witness.key % (1U << kSiteBits));
  };
  if (sum.end == 0 || site_of(sum.at_first) == nullptr || site_of(sum.at_last) == nullptr)
    return reach;

  const Span hull{size_t{sum.first} << all.shift,
                  std::min<size_t>(size_t{sum.end} << all.shift, all.bytes)};
  reach.hull = hull;
  reach.is_exact = all.shift == 0;
  reach.is_dense = reach.is_exact && all.counts != 0 && sum.bytes == hull.bytes();
  reach.may_be_dense = reach.is_exact && all.counts != 0 && sum.bytes >= hull.bytes();
  const size_t first = reach.is_exact ? hull.begin : sum.at_first.key >> kSiteBits;
  const size_t end = reach.is_exact ? hull.end : (sum.at_last.key >> kSiteBits) + 1;
  reach.ends = {{first, site_of(sum.at_first), sum.at_first.item},
                {std::max(first, end - std::min(end, site_of(sum.at_last)->bytes)),
                 site_of(sum.at_last), sum.at_last.item}};
  return reach;
}

}  // namespace zcopy::checker
