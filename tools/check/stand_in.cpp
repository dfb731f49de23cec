#include "check/stand_in.hpp"

#include <sys/mman.h>

namespace zcopy::checker {
namespace {

constexpr size_t kFrontGuard = size_t{4} << 10;
constexpr size_t kBackGuard = size_t{32} << 10;
// Untouched addresses on both sides, so that a stray access on a CPU harms nothing.
constexpr size_t kMargin = size_t{16} << 20;
constexpr std::array<size_t, 3> kImageCorner{};
constexpr cl_map_flags kReadAndWrite = CL_MAP_READ | CL_MAP_WRITE;

class Block {
 public:
  explicit Block(size_t bytes)
      : bytes_(bytes + 2 * kMargin),
        start_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { munmap(start_, bytes_); }

  char* data() const { return static_cast<char*>(start_) + kMargin; }

 private:
  size_t bytes_;
  void* start_;
};

}  // namespace

StandIn::StandIn(Stage& stage, const Object& original, size_t skew)
    : stage_(stage),
      original_(original),
      front_(original.image ? 0 : kFrontGuard),
      total_(inside().end + (original.image ? 0 : kBackGuard)) {
  original.image ? make_image() : original.svm != nullptr ? make_svm() : make_buffer(skew);
}

void StandIn::make_buffer(size_t skew) {
  auto block = std::make_unique<Block>(skew + total_);
  host_ = block->data() + skew;
  whole_ = stage_.make(next.clReleaseMemObject, next.clCreateBuffer, stage_.context(),
                       CL_MEM_USE_HOST_PTR, total_, host_);
  next.clSetMemObjectDestructorCallback(
      whole_, [](cl_mem, void* kept) { delete static_cast<Block*>(kept); }, block.release());
  const cl_buffer_region region{front_, inside().bytes()};
  mem_ = stage_.make(next.clReleaseMemObject, next.clCreateSubBuffer, whole_, CL_MEM_READ_WRITE,
                     CL_BUFFER_CREATE_TYPE_REGION, &region);
  require(next.clEnqueueCopyBuffer(stage_.queue(), original_.mem, whole_, 0, front_, region.size, 0,
                                   nullptr, nullptr));
}

void StandIn::make_svm() {
  host_ = static_cast<char*>(next.clSVMAlloc(stage_.context(), CL_MEM_READ_WRITE, total_, 0));
  if (host_ == nullptr) throw std::bad_alloc();
  stage_.at_end([context = stage_.context(), host = host_] { next.clSVMFree(context, host); });
  require(next.clEnqueueSVMMemcpy(stage_.queue(), CL_FALSE, host_ + front_, original_.svm,
                                  inside().bytes(), 0, nullptr, nullptr));
}

void StandIn::make_image() {
  const ImageLayout& image = *original_.image;
  auto* block = new Block(total_);
  stage_.at_end([block] { delete block; });
  host_ = block->data();
  cl_image_desc desc{};
  desc.image_type = image.type;
  desc.image_width = image.size[0];
  desc.image_height = image.size[1];
  desc.image_depth = image.size[2];
  desc.image_array_size = image.size[image.rows_are_slices ? 1 : 2];
  if (image.type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
    desc.buffer = stage_.make(next.clReleaseMemObject, next.clCreateBuffer, stage_.context(),
                              CL_MEM_READ_WRITE, total_, nullptr);
  }
  mem_ = stage_.make(next.clReleaseMemObject, next.clCreateImage, stage_.context(),
                     original_.flags() & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY), &image.format,
                     &desc, nullptr);
  require(next.clEnqueueCopyImage(stage_.queue(), original_.mem, mem_, kImageCorner.data(),
                                  kImageCorner.data(), image.size.data(), 0, nullptr, nullptr));
}

void StandIn::bind(cl_kernel kernel, cl_uint index, size_t offset) const {
  require(mem_ != nullptr ? next.clSetKernelArg(kernel, index, sizeof(cl_mem), &mem_)
                          : next.clSetKernelArgSVMPointer(kernel, index, host_ + front_ + offset));
}

template <class Transfer>
void StandIn::transfer_image(Transfer transfer) const {
  const ImageLayout& image = *original_.image;
  require(transfer(stage_.queue(), mem_, CL_FALSE, kImageCorner.data(), image.size.data(),
                   image.row_pitch, image.slice_pitch, host_, 0, nullptr, nullptr));
}

void StandIn::open() {
  if (original_.image) return transfer_image(next.clEnqueueReadImage);
  cl_int code = CL_SUCCESS;
  if (whole_ != nullptr) {
    host_ = static_cast<char*>(next.clEnqueueMapBuffer(
        stage_.queue(), whole_, CL_FALSE, kReadAndWrite, 0, total_, 0, nullptr, nullptr, &code));
  } else {
    code = next.clEnqueueSVMMap(stage_.queue(), CL_FALSE, kReadAndWrite, host_, total_, 0, nullptr,
                                nullptr);
  }
  require(code);
}

void StandIn::close() {
  if (original_.image) return transfer_image(next.clEnqueueWriteImage);
  require(whole_ != nullptr
              ? next.clEnqueueUnmapMemObject(stage_.queue(), whole_, host_, 0, nullptr, nullptr)
              : next.clEnqueueSVMUnmap(stage_.queue(), host_, 0, nullptr, nullptr));
}

}  // namespace zcopy::checker
