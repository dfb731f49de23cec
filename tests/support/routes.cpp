#include "support/routes.hpp"

#include <fstream>
#include <random>

namespace zcopy::test {

Bytes pattern(size_t count, unsigned seed) {
  Bytes bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = static_cast<uint8_t>(seed + i * 7 + i / 251);
  return bytes;
}

Bytes contents(const Buffer& buffer) {
  const auto view = buffer.read<uint8_t>();
  return {view.begin(), view.end()};
}

zcopy_external_memory MemoryFile::external(size_t bytes, zcopy_external_kind kind) const {
  zcopy_external_memory memory = ZCOPY_EXTERNAL_MEMORY_INIT;
  memory.kind = kind;
  memory.fd = fd;
  memory.bytes = bytes;
  return memory;
}

std::string temporary_file(const Bytes& bytes) {
  struct Paths : std::vector<std::string> {
    ~Paths() {
      for (const std::string& path : *this) std::remove(path.c_str());
    }
  };
  static Paths paths;
  paths.push_back(::testing::TempDir() + "zcopy-test-" + std::to_string(std::random_device()()));
  std::ofstream(paths.back(), std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return paths.back();
}

std::vector<zcopy_route> device_routes() {
  std::vector<zcopy_route> routes;
  for (const zcopy_route route : all_routes()) {
    // A real driver would not take a memfd for a dma-buf.
    const bool needs_dma_buf =
        route == ZCOPY_ROUTE_KHR_DMA_BUF || route == ZCOPY_ROUTE_QCOM_HOST_PTR;
    // These take only memory that another library has allocated.
    if (route == ZCOPY_ROUTE_KHR_HARDWARE_BUFFER || route == ZCOPY_ROUTE_KHR_OPAQUE_FD ||
        route == ZCOPY_ROUTE_CUDA_HOST)
      continue;
    if (shared_workspace().has_route(route) && (!needs_dma_buf || layer() != nullptr))
      routes.push_back(route);
  }
  return routes;
}

Buffer make_buffer(const Workspace& workspace, zcopy_route route, const Bytes& bytes) {
  Buffer buffer;
  if (route == ZCOPY_ROUTE_ADOPTED) {
    buffer = Buffer::adopt(
        workspace, cl::Buffer(tools::context_of(workspace), CL_MEM_READ_WRITE, bytes.size())());
  } else if (route == ZCOPY_ROUTE_KHR_DMA_BUF || route == ZCOPY_ROUTE_QCOM_HOST_PTR) {
    const MemoryFile file(Bytes(bytes.size() + kQcomPadding));
    buffer = Buffer::import(workspace, file.external(bytes.size()), ZCOPY_READ_WRITE,
                            BufferOptions(route));
  } else {
    buffer = Buffer::allocate(workspace, bytes.size(), ZCOPY_READ_WRITE, BufferOptions(route));
  }
  std::ranges::copy(bytes, buffer.overwrite<uint8_t>().begin());
  return buffer;
}

void bump(cl_command_queue queue, const Buffer& buffer, uint8_t amount) {
  cl::Kernel kernel = kernel_named("bump");
  cl_ulong offset = 0;
  if (status_of([&] { buffer.set_kernel_arg(kernel(), 0); }) == ZCOPY_ERROR_UNSUPPORTED) {
    const auto whole = buffer.mem_offset();
    kernel.setArg(0, sizeof(cl_mem), &whole.first);
    offset = whole.second;
  }
  kernel.setArg(1, offset);
  kernel.setArg(2, amount);
  const cl::CommandQueue target(queue, true);
  target.enqueueNDRangeKernel(kernel, cl::NullRange, buffer.size(), 1);
  target.enqueueBarrierWithWaitList();
}

Bytes bumped(Bytes bytes, uint8_t amount, size_t offset, size_t count) {
  for (size_t i = offset; i < bytes.size() && i - offset < count; ++i) bytes[i] += amount;
  return bytes;
}

}  // namespace zcopy::test
