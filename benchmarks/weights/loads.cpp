#include "loads.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <zcopy/weights.hpp>

#include "common/text.hpp"
#include "repack.h"

namespace zcopy::bench {
namespace {

constexpr const char* kSource = REPACK_SOURCE R"(
kernel void sum(global const uint* words, ulong first, ulong count, global uint* sums) {
  const ulong each = (count + get_global_size(0) - 1) / get_global_size(0);
  const ulong start = get_global_id(0) * each, end = min(start + each, count);
  uint sum = sums[get_global_id(0)];
  for (ulong i = start; i < end; ++i) sum += words[first + i] * (uint)(2 * i + 1);
  sums[get_global_id(0)] = sum;
})";
constexpr size_t kSums = 4096;
// With one size of group, PoCL builds each kernel once.
constexpr size_t kGroup = 64;

// How many times 16 bytes of values a block has. Zero for a type that is not repacked.
cl_uint vectors_in_block(const std::string& type) {
  if (type == "q4_0") return 1;
  return type == "q8_0" ? 2 : 0;
}

cl::Event enqueue_repack(Runtime& runtime, cl_mem from, cl_mem to, cl_uint vectors, size_t bytes) {
  runtime.repack.setArg(0, sizeof(cl_mem), &from);
  runtime.repack.setArg(1, sizeof(cl_mem), &to);
  runtime.repack.setArg(2, vectors);
  const size_t blocks = bytes / (2 + 16 * vectors);
  cl::Event done;
  runtime.queue.enqueueNDRangeKernel(runtime.repack, cl::NullRange, blocks,
                                     blocks % kGroup == 0 ? kGroup : cl::NullRange, nullptr, &done);
  return done;
}

// Buffers as large as the device allows, with a sub-buffer for each tensor.
std::vector<cl::Buffer> allocate_tensors(const Runtime& runtime) {
  const cl::Device device(runtime.workspace.device(), true);
  const size_t most = device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  const size_t alignment = device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8;
  size_t left = 0;
  for (const weights::Entry& tensor : runtime.tensors)
    left += weights::round_up(tensor.bytes, alignment);
  std::vector<cl::Buffer> parts;
  cl::Buffer arena;
  size_t used = most;
  for (const weights::Entry& tensor : runtime.tensors) {
    const size_t padded = weights::round_up(tensor.bytes, alignment);
    if (used + padded > most) {
      arena = cl::Buffer(runtime.context, CL_MEM_READ_WRITE, std::min(left, most));
      used = 0;
    }
    const cl_buffer_region region{used, tensor.bytes};
    parts.push_back(arena.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region));
    used += padded;
    left -= padded;
  }
  return parts;
}

}  // namespace

Runtime::Runtime(std::string model_path, std::string cache_path)
    : model(std::move(model_path)),
      cache_folder(std::move(cache_path)),
      tensors(weights::Model(model).tensors()),
      context(tools::context_of(workspace)),
      queue(tools::queue_of(workspace)),
      program(tools::build_program(workspace, kSource)),
      repack(program, "repack"),
      sum(program, "sum") {
  if (tensors.empty() || tensors.back().file > 0) tools::refuse("name a model that is one file");
  constexpr size_t kBytes = 18 * kGroup;
  std::vector<char> zeros(kBytes);
  const cl::Buffer from(context, CL_MEM_COPY_HOST_PTR, kBytes, zeros.data());
  const cl::Buffer to(context, CL_MEM_READ_WRITE, kBytes);
  enqueue_repack(*this, from(), to(), 1, kBytes);
  read_all(*this, {{{to(), 0, kBytes}}, nullptr});
}

LoadedModel load_plainly(Runtime& runtime, bool repacks) {
  const size_t file_bytes = std::filesystem::file_size(runtime.model);
  const int fd = open(runtime.model.c_str(), O_RDONLY);
  void* mapping = mmap(nullptr, file_bytes, PROT_READ, MAP_SHARED, fd, 0);
  close(fd);
  if (mapping == MAP_FAILED) tools::refuse("the model cannot be mapped");
  const auto parts = std::make_shared<std::vector<cl::Buffer>>(allocate_tensors(runtime));
  cl::Buffer stored;
  if (repacks) {
    const size_t largest = std::ranges::max(runtime.tensors, {}, &weights::Entry::bytes).bytes;
    stored = cl::Buffer(runtime.context, CL_MEM_READ_ONLY, largest);
  }

  LoadedModel model{{}, parts};
  for (const weights::Entry& tensor : runtime.tensors) {
    const cl::Buffer& part = (*parts)[model.tensors.size()];
    const cl_uint vectors = repacks ? vectors_in_block(tensor.type) : 0;
    runtime.queue.enqueueWriteBuffer(vectors > 0 ? stored : part, CL_FALSE, 0, tensor.bytes,
                                     static_cast<char*>(mapping) + tensor.offset);
    if (vectors > 0) enqueue_repack(runtime, stored(), part(), vectors, tensor.bytes);
    model.tensors.push_back({part(), 0, tensor.bytes});
  }
  runtime.queue.finish();
  return model;
}

LoadedModel load_by_zcopy(Runtime& runtime, bool repacks, zcopy_cache_outcome expected) {
  WeightsOptions options;
  if (expected != ZCOPY_CACHE_UNUSED) options.cache_folder = runtime.cache_folder;
  if (repacks) {
    options.layout_key = REPACK_KEY;
    options.prepared_bytes = [](const StoredTensor& tensor) {
      return vectors_in_block(tensor.type) > 0 ? tensor.stored_bytes : 0;
    };
    options.prepare_on_device = [&](const StoredTensor& tensor, cl_mem from, cl_mem to,
                                    size_t bytes) {
      cl::Event done = enqueue_repack(runtime, from, to, vectors_in_block(tensor.type), bytes);
      return Event(std::exchange(done(), nullptr));
    };
  }
  const auto weights = std::make_shared<Weights>(runtime.workspace, runtime.model, options);
  if (weights->cache().outcome != expected) tools::refuse("the cache: ", weights->cache().reason);
  LoadedModel model{{}, weights};
  for (const Weight& tensor : *weights)
    model.tensors.push_back({tensor.mem, tensor.offset, tensor.buffer.size()});
  return model;
}

void write_plain_file(const Runtime& runtime) {
  const int fd = open(runtime.cache_folder.c_str(), O_TMPFILE | O_WRONLY, 0600);
  const std::vector<char> chunk(1 << 20, 1);
  for (const weights::Entry& tensor : runtime.tensors) {
    for (size_t done = 0; done < tensor.bytes;) {
      const ssize_t written = write(fd, chunk.data(), std::min(chunk.size(), tensor.bytes - done));
      if (written <= 0) tools::refuse("the folder cannot be written");
      done += written;
    }
  }
  // The file goes as the process ends, so that freeing it is not timed.
  fdatasync(fd);
}

uint32_t read_all(Runtime& runtime, const LoadedModel& model) {
  std::vector<cl_uint> sums(kSums);
  const cl::Buffer on_device(runtime.context, CL_MEM_COPY_HOST_PTR, 4 * kSums, sums.data());
  for (const LoadedModel::Tensor& tensor : model.tensors) {
    runtime.sum.setArg(0, sizeof(cl_mem), &tensor.mem);
    runtime.sum.setArg(1, cl_ulong{tensor.offset / 4});
    runtime.sum.setArg(2, cl_ulong{tensor.bytes / 4});
    runtime.sum.setArg(3, on_device);
    runtime.queue.enqueueNDRangeKernel(runtime.sum, cl::NullRange, kSums, kGroup);
  }
  runtime.queue.enqueueReadBuffer(on_device, CL_TRUE, 0, 4 * kSums, sums.data());
  return std::accumulate(sums.begin(), sums.end(), 0U);
}

}  // namespace zcopy::bench
