#include "selftest/bench.hpp"

#include <chrono>
#include <cstring>

#include "buffer/open.hpp"
#include "buffer/requests.hpp"
#include "copy/copy.hpp"

namespace zcopy::core::selftest {

constexpr const char* kKernels = R"(
kernel void advance(global uchar* to, global const uchar* from) {
  to[get_global_id(0)] = from[get_global_id(0)] + 1;
}
#ifdef __IMAGE_SUPPORT__
kernel void unpack(global uchar4* to, read_only image2d_t from) {
  const int i = get_global_id(0), width = get_image_width(from);
  const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
  to[i] = convert_uchar4(read_imageui(from, exact, (int2)(i % width, i / width)));
}
#endif
)";

Bytes pattern(size_t count, unsigned seed) {
  Bytes bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(seed + i * 7 + i / 251);
  return bytes;
}

void expect(const void* seen, const Bytes& wanted, const char* when) {
  const auto wrong =
      std::mismatch(wanted.begin(), wanted.end(), static_cast<const std::byte*>(seen)).first;
  if (wrong != wanted.end())
    fail(ZCOPY_ERROR_INTERNAL, "byte ", wrong - wanted.begin(), " is wrong ", when);
}

static void fill_by_map(Buffer& buffer, unsigned seed) {
  std::ranges::copy(
      pattern(buffer.size(), seed),
      static_cast<std::byte*>(buffer.map({0, buffer.size()}, ZCOPY_OVERWRITE, {}, nullptr)));
  buffer.unmap({}, nullptr);
}

static void expect_by_map(Buffer& buffer, unsigned seed, const char* when) {
  expect(buffer.map({0, buffer.size()}, ZCOPY_READ, {}, nullptr), pattern(buffer.size(), seed),
         when);
  buffer.unmap({}, nullptr);
}

Bench::Bench(const char* device) {
  zcopy_workspace_options options{};
  options.device = device;
  options.kernel_alignment = 4;
  workspace_ = Workspace::create(options);
  const char* source = kKernels;
  program_ = Program(checked("clCreateProgramWithSource", clCreateProgramWithSource,
                             workspace_->context(), 1, &source, nullptr));
  check(clBuildProgram(program_.get(), 1, &workspace_->device().id, "", nullptr, nullptr),
        "clBuildProgram");
}

Kernel Bench::kernel(const char* name) const {
  return Kernel(checked("clCreateKernel", clCreateKernel, program_.get(), name));
}

// One size of work-group, since PoCL compiles the kernel again for each.
void Bench::launch(const Kernel& kernel, size_t items) const {
  const size_t group = items % 64 == 0 ? 64 : 1;
  check(clEnqueueNDRangeKernel(workspace_->queue()->get(), kernel.get(), 1, nullptr, &items, &group,
                               0, nullptr, nullptr),
        "clEnqueueNDRangeKernel");
}

void Bench::advance(const Buffer& to, const Buffer& from, size_t bytes) const {
  const Kernel next = kernel("advance");
  to.set_kernel_argument(next.get(), 0);
  from.set_kernel_argument(next.get(), 1);
  launch(next, bytes);
}

Buffer::Ptr Bench::device_buffer(size_t bytes) const {
  Options options{};
  options.route = ZCOPY_ROUTE_DEVICE;
  return open_buffer(workspace_, allocate_request(*workspace_, bytes, ZCOPY_READ_WRITE, options));
}

Bytes Bench::read_plainly(const Buffer& buffer) const {
  Bytes seen(buffer.size());
  enqueue_copy(*workspace_->queue(), {.host = seen.data()}, {buffer.mem()}, seen.size());
  workspace_->queue()->wait();
  return seen;
}

void Bench::check_contents(const Buffer& buffer) const {
  const Buffer::Ptr out = device_buffer(buffer.size());
  advance(*out, buffer, buffer.size());
  expect(read_plainly(*out).data(), pattern(buffer.size(), 1), "as a kernel reads it");
}

void Bench::check_image(const Buffer& image) const {
  const Buffer::Ptr out = device_buffer(image.size());
  const Kernel unpack = kernel("unpack");
  out->set_kernel_argument(unpack.get(), 0);
  image.set_kernel_argument(unpack.get(), 1);
  launch(unpack, image.size() / 4);
  expect(read_plainly(*out).data(), pattern(image.size(), 0), "as a kernel reads it");
}

// The host changes a byte with no hand-over, which only memory that is in place can show.
void Bench::check_in_place(const Buffer& buffer) const {
  std::byte* host = buffer.allocation().request.host;
  if (host == nullptr || buffer.choice().placement != ZCOPY_IN_PLACE ||
      !buffer.allocation().request.is(kHostMemory))
    return;
  const Buffer::Ptr out = device_buffer(1);
  workspace_->queue()->wait();
  *host = std::byte{200};
  clean_cache_line(host);
  advance(*out, buffer, 1);
  expect(read_plainly(*out).data(), {std::byte{201}}, "in memory that is said to be in place");
}

Bytes Bench::check_use(const Buffer::Ptr& buffer) const {
  const size_t size = buffer->size();
  for (const unsigned seed : {10U, 20U}) {
    fill_by_map(*buffer, seed);
    advance(*buffer, *buffer, size);
    expect_by_map(*buffer, seed + 1, "in a map after a kernel");
  }
  check_in_place(*buffer);

  Bytes ordinary = pattern(size, 30);
  const auto there = Location::in(*buffer, Range{0, size});
  const auto here = Location::at(ordinary.data(), size);
  Copy(workspace_->context(), there, here).run(*workspace_, *workspace_->queue());
  advance(*buffer, *buffer, size);
  Copy(workspace_->context(), here, there).run(*workspace_, *workspace_->queue());
  expect(ordinary.data(), pattern(size, 31), "in a copy after a kernel");

  Io io(workspace_);
  io.set_buffer("x", ZCOPY_READ_WRITE, buffer, {0, size});
  for (const unsigned seed : {40U, 50U}) {
    fill_by_map(*buffer, seed);
    io.begin();
    advance(*buffer, *buffer, size);
    io.end({});
    expect_by_map(*buffer, seed + 1, "after a run");
  }
  buffer->unbind();
  advance(*buffer, *buffer, size);
  return pattern(size, 52);
}

Choice Bench::check_pointers(size_t offset, bool fresh) const {
  constexpr size_t kBytes = 300 << 10;
  std::vector<HostBlock> blocks;
  Io io(workspace_);
  std::byte* x = nullptr;
  std::byte* y = nullptr;
  for (unsigned seed = 0; seed < 60; seed += 10) {
    if (fresh || seed == 0) {
      x = blocks.emplace_back(allocate_host_block(offset + kBytes)).get() + offset;
      y = blocks.emplace_back(allocate_host_block(offset + kBytes)).get() + offset;
      io.set_pointer("x", ZCOPY_READ, x, kBytes);
      io.set_pointer("y", ZCOPY_OVERWRITE, y, kBytes);
    }
    std::ranges::copy(pattern(kBytes, seed), x);
    io.begin();
    advance(io.bound_buffer("y", ""), io.bound_buffer("x", ""), kBytes);
    io.end({});
    expect(y, pattern(kBytes, seed + 1), "after a run");
  }
  return io.choice("y");
}

size_t Bench::speed(const Buffer::Ptr& buffer) const {
  using Clock = std::chrono::steady_clock;
  const size_t size = buffer->size();
  const Queue& queue = *workspace_->queue();
  const Buffer::Ptr plain = device_buffer(size);
  Bytes ordinary(size);
  fill_by_map(*buffer, 0);
  const auto by_copies = [&] {
    enqueue_copy(queue, {plain->mem()}, {.host = ordinary.data()}, size);
    advance(*plain, *plain, size);
    enqueue_copy(queue, {.host = ordinary.data()}, {plain->mem()}, size);
    queue.wait();
  };
  const auto by_route = [&] {
    buffer->map({0, size}, ZCOPY_OVERWRITE, {}, nullptr);
    buffer->unmap({}, nullptr);
    advance(*buffer, *buffer, size);
    buffer->map({0, size}, ZCOPY_READ, {}, nullptr);
    buffer->unmap({}, nullptr);
    queue.wait();
  };
  const auto timed = [](const auto& step) {
    const Clock::time_point start = Clock::now();
    step();
    return Clock::now() - start;
  };
  Clock::duration copying = Clock::duration::max();
  Clock::duration routed = copying;
  const Clock::time_point stop = Clock::now() + std::chrono::milliseconds(200);
  for (int round = 0; round < 2 || Clock::now() < stop; ++round) {
    copying = std::min(copying, timed(by_copies));
    routed = std::min(routed, timed(by_route));
  }
  return static_cast<size_t>(100 * copying / std::max(routed, Clock::duration(1)));
}

}  // namespace zcopy::core::selftest
