// The buffer that tells one instrumented launch its bounds, and brings back what it touched.
#pragma once

#include "check/kernels/operands.hpp"
#include "instrument/record.hpp"

namespace zcopy::checker {

// What a launch read of one operand, or what it wrote. Offsets count from Bounds::begin.
struct Reach {
  struct End {
    size_t offset;  // Of the access's first byte.
    const instrument::Site* site;
    uint64_t item;
  };

  bool happened = false;
  // The rest leaves out the work-items that stayed within the bytes that Bounds calls known.
  std::optional<Span> hull{};
  std::vector<End> ends{};    // The first and the last access.
  bool is_exact = false;      // The hull's first and last bytes were surely touched.
  bool is_dense = false;      // So was each byte between them, once.
  bool may_be_dense = false;  // The accesses add up to at least the hull.
};

class Record : public Evidence {
 public:
  explicit Record(std::shared_ptr<const Instrumented> instrumented);

  const instrument::Kernel& kernel() const { return instrumented_->kernel; }
  instrument::Bounds& bounds(size_t region);

  // Gives the bounds to the device. Null if the driver refuses. Hold no Mutex.
  cl_mem upload(cl_context context);
  // The launch runs with it, in this kernel. NVIDIA's driver uses freed memory if a kernel is
  // released while a launch of it is held back, so the record keeps it.
  void launched(std::shared_ptr<_cl_kernel> kernel) { launched_ = std::move(kernel); }
  bool was_launched() const { return launched_ != nullptr; }
  void request() override;
  bool receive() override;

  // The launch ran instrumented, and these hold what it wrote.
  bool has_arrived() const { return has_arrived_; }
  const instrument::Site* escaped_site();
  const instrument::Stray& stray_at(size_t site);
  Reach reach(size_t region, bool written);

 private:
  template <class Part>
  Part& at(size_t offset) {
    return *reinterpret_cast<Part*>(reinterpret_cast<char*>(words_.data()) + offset);
  }
  size_t bounds_offset() const { return sizeof(instrument::Header) + 2 * kernel().sink_bytes; }
  size_t strays_offset() const;
  size_t total_bytes() const;
  const instrument::Site* site_numbered(uint64_t number) const;

  std::shared_ptr<const Instrumented> instrumented_;
  std::vector<uint64_t> words_;
  std::shared_ptr<_cl_mem> mem_;
  std::shared_ptr<_cl_kernel> launched_;
  cl_event read_ = nullptr;
  bool has_arrived_ = false;
};

}  // namespace zcopy::checker
