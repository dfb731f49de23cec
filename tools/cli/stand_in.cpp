#include "cli/stand_in.hpp"

#include <algorithm>
#include <array>

namespace zcopy::cli {
namespace {

// This is also a multiple of any device's base alignment, as the start of a sub-buffer must be.
constexpr size_t kMarginBytes = 65536;

std::string margin_of(Filling filling, size_t number) {
  std::string margin(kMarginBytes, '\xff');
  if (filling == Filling::kNans) {
    const auto low_byte = static_cast<char>(0xff - number);
    for (size_t i = 0; i < margin.size(); i += sizeof(cl_float)) margin[i] = low_byte;
  } else {
    // A float whose bytes are all 0x7c or more may be a NaN.
    constexpr std::array<char, 3> kCycle{0, '\x7b', '\xfb'};
    for (size_t i = 0; i < margin.size(); ++i) margin[i] = kCycle[i / sizeof(cl_double) % 3];
  }
  return margin;
}

class BufferCopy : public StandIn {
 public:
  // `room` is for the array and all that follows it.
  BufferCopy(cl::CommandQueue queue, cl_mem original, size_t bytes, size_t room, size_t number)
      : queue_(std::move(queue)),
        original_(original, true),
        whole_(queue_.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, kMarginBytes + room),
        bytes_(bytes),
        bytes_after_(std::min(room - bytes, kMarginBytes)),
        number_(number) {
    const cl_buffer_region region{kMarginBytes, room};
    argument_ = whole_.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  }

  void reset(Filling margins) override {
    margin_ = margin_of(margins, number_);
    queue_.enqueueWriteBuffer(whole_, CL_TRUE, 0, kMarginBytes, margin_.data());
    if (bytes_ > 0) queue_.enqueueCopyBuffer(original_, whole_, 0, kMarginBytes, bytes_);
    if (bytes_after_ > 0)
      queue_.enqueueWriteBuffer(whole_, CL_TRUE, kMarginBytes + bytes_, bytes_after_,
                                margin_.data());
  }

  Damage damage() const override {
    if (!holds_margin(kMarginBytes + bytes_, bytes_after_)) return Damage::kAfter;
    if (!holds_margin(0, kMarginBytes)) return Damage::kBefore;
    return Damage::kNone;
  }

  size_t digest() const override {
    if (bytes_ == 0) return 0;
    void* mapped = queue_.enqueueMapBuffer(whole_, CL_TRUE, CL_MAP_READ, kMarginBytes, bytes_);
    const size_t hash = std::hash<std::string_view>()({static_cast<char*>(mapped), bytes_});
    queue_.enqueueUnmapMemObject(whole_, mapped);
    return hash;
  }

 private:
  bool holds_margin(size_t offset, size_t bytes) const {
    std::string found(bytes, '\0');
    if (bytes > 0) queue_.enqueueReadBuffer(whole_, CL_TRUE, offset, bytes, found.data());
    return margin_.starts_with(found);
  }

  cl::CommandQueue queue_;
  cl::Buffer original_;
  cl::Buffer whole_;
  size_t bytes_;
  size_t bytes_after_;
  size_t number_;
  std::string margin_;
};

class ImageCopy : public StandIn {
 public:
  ImageCopy(cl::CommandQueue queue, cl_mem original)
      : queue_(std::move(queue)),
        original_(original, true),
        size_{original_.getImageInfo<CL_IMAGE_WIDTH>(), original_.getImageInfo<CL_IMAGE_HEIGHT>(),
              1} {
    const cl_image_format format = original_.getImageInfo<CL_IMAGE_FORMAT>();
    copy_ = cl::Image2D(queue_.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE,
                        {format.image_channel_order, format.image_channel_data_type}, size_[0],
                        size_[1]);
    argument_ = copy_;
  }

  void reset(Filling /*margins*/) override {
    queue_.enqueueCopyImage(original_, copy_, kOrigin, kOrigin, size_);
  }

  size_t digest() const override {
    std::string pixels(size_[0] * size_[1] * copy_.getImageInfo<CL_IMAGE_ELEMENT_SIZE>(), '\0');
    queue_.enqueueReadImage(copy_, CL_TRUE, kOrigin, size_, 0, 0, pixels.data());
    return std::hash<std::string>()(pixels);
  }

 private:
  static constexpr std::array<size_t, 3> kOrigin{};

  cl::CommandQueue queue_;
  cl::Image2D original_;
  std::array<size_t, 3> size_;
  cl::Image2D copy_;
};

}  // namespace

std::unique_ptr<StandIn> copy_of_buffer(const cl::CommandQueue& queue, cl_mem original,
                                        size_t bytes, uint64_t reach, bool is_constant,
                                        size_t number) {
  const cl::Device device = queue.getInfo<CL_QUEUE_DEVICE>();
  const uint64_t limit = is_constant
                             ? device.getInfo<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>()
                             : device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>() - kMarginBytes;
  // Room for a whole overrun keeps it from crashing, but a small table must not take gigabytes.
  constexpr uint64_t kMostSpareBytes = 64 << 20;
  const uint64_t wanted =
      std::clamp<uint64_t>(reach, bytes + kMarginBytes, bytes + kMostSpareBytes);
  const uint64_t room = std::max<uint64_t>(bytes, std::min(wanted, limit));
  return std::make_unique<BufferCopy>(queue, original, bytes, static_cast<size_t>(room), number);
}

std::unique_ptr<StandIn> copy_of_image(const cl::CommandQueue& queue, cl_mem original) {
  return std::make_unique<ImageCopy>(queue, original);
}

}  // namespace zcopy::cli
