// Prints, as JSON, all that a driver shows of its memory without running a kernel: what it claims,
// what it does with host memory, and what it says to zcopy's requests.
#include <sys/mman.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "support/routes.hpp"

namespace zcopy::test::facts {
namespace {

using Json = nlohmann::json;
constexpr size_t kBytes = 8192;
// The tests build for OpenCL 1.2, whose headers lack it.
constexpr cl_device_info kSvmCapabilities = 0x1053;

template <class Value>
Value info(cl_device_info name) {
  Value value{};
  cl::Device(shared_workspace().device(), true).getInfo(name, &value);
  return value;
}

Json claims() {
  const std::string all = info<std::string>(CL_DEVICE_EXTENSIONS);
  const std::regex of_memory(R"(cl_\w*(external|import|host_ptr|host_mem|from_buffer)\w*)");
  const std::set<std::string> extensions(
      std::sregex_token_iterator(all.begin(), all.end(), of_memory), {});
  Json found{{"platform",
              cl::Platform(info<cl_platform_id>(CL_DEVICE_PLATFORM)).getInfo<CL_PLATFORM_NAME>()},
             {"type", info<cl_device_type>(CL_DEVICE_TYPE)},
             {"extensions", extensions},
             {"unified memory", info<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY)},
             {"alignment", info<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN)},
             {"cache line", info<cl_uint>(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)},
             {"SVM", info<cl_bitfield>(kSvmCapabilities)},
             {"image pitch alignment", info<cl_uint>(CL_DEVICE_IMAGE_PITCH_ALIGNMENT_KHR)},
             {"image base alignment", info<cl_uint>(CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT_KHR)}};
  if (extensions.contains("cl_khr_external_semaphore")) {
    for (const cl_device_info name :
         {CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR, CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR})
      found["semaphore handles"].push_back(info<std::vector<cl_uint>>(name));
  }
  return found;
}

Json quirks() {
  Json names;
  zcopy_quirk quirk = ZCOPY_QUIRK_INIT;
  for (size_t i = 0;; ++i) {
    check(zcopy_query_quirk(shared_workspace().get(), i, &quirk));
    if (quirk.name == nullptr) return names;
    if (quirk.in_force != 0) names.push_back(quirk.name);
  }
}

// Whether a read command sees what the host has changed behind the driver's back.
const char* treatment_of(const cl::Buffer& buffer, const std::function<void(uint8_t)>& change) {
  const cl::CommandQueue queue(shared_workspace().queue(), true);
  uint8_t before = 0;
  uint8_t after = 0;
  queue.enqueueReadBuffer(buffer, CL_TRUE, 0, 1, &before);
  change(static_cast<uint8_t>(before + 1));
  queue.enqueueReadBuffer(buffer, CL_TRUE, 0, 1, &after);
  return after != before ? "shares" : "copies";
}

Json treatments() {
  const cl::Context context(shared_workspace().context(), true);
  const cl::CommandQueue queue(shared_workspace().queue(), true);
  const auto wrapped = [&](void* given, size_t bytes, void* same_pages) {
    return treatment_of(cl::Buffer(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, bytes, given),
                        [&](uint8_t value) { *static_cast<uint8_t*>(same_pages) = value; });
  };
  HostVector<uint8_t> pages(2 * kBytes);
  const MemoryFile file(pattern(kBytes, 1));
  void* shared = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
  void* read_only = mmap(nullptr, kBytes, PROT_READ, MAP_SHARED, file.fd, 0);
  const cl::Buffer allocated(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, kBytes);
  void* mapped = queue.enqueueMapBuffer(allocated, CL_TRUE, CL_MAP_READ, 0, kBytes);
  Json found{{"pages", wrapped(pages.data(), kBytes, pages.data())},
             {"odd size", wrapped(pages.data(), kBytes + 4, pages.data())},
             {"offset 128", wrapped(&pages[128], kBytes, &pages[128])},
             {"shared pages", wrapped(shared, kBytes, shared)},
             {"a file", wrapped(read_only, kBytes, shared)},
             {"a map of CL_MEM_ALLOC_HOST_PTR", treatment_of(allocated, [&](uint8_t value) {
                *static_cast<uint8_t*>(mapped) = value;
              })}};
  queue.enqueueUnmapMemObject(allocated, mapped);
  queue.finish();
  return found;
}

// Makes the buffer, hands it to the device and back, and releases it.
std::string answer_to(const std::function<Buffer()>& make) {
  return zcopy_status_name(status_of([&] {
    Buffer buffer = make();
    contents(buffer);
    buffer.release();
  }));
}

Json requests() {
  const Workspace& workspace = shared_workspace();
  HostVector<uint8_t> pages(kBytes);
  const MemoryFile dma_buf(pattern(kBytes, 1));
  const std::string path = temporary_file(pattern(kBytes, 1));
  Json found;
  std::vector<zcopy_route> routes = all_routes();
  routes.push_back(ZCOPY_ROUTE_AUTO);
  for (const zcopy_route route : routes) {
    BufferOptions options;
    options.route = route;
    const auto imported = [&](zcopy_external_kind kind) {
      return answer_to([&] {
        return Buffer::import(workspace, dma_buf.external(kBytes, kind), ZCOPY_READ, options);
      });
    };
    found[zcopy_route_name(route)] = {
        {"new",
         answer_to([&] { return Buffer::allocate(workspace, kBytes, ZCOPY_READ_WRITE, options); })},
        {"pages",
         answer_to([&] { return Buffer::wrap(workspace, pages, ZCOPY_READ_WRITE, options); })},
        {"a file",
         answer_to([&] { return Buffer::open_file(workspace, path.c_str(), 0, kBytes, options); })},
        {"a dma-buf", imported(ZCOPY_EXTERNAL_DMA_BUF)},
        {"an opaque descriptor", imported(ZCOPY_EXTERNAL_OPAQUE_FD)}};
  }
  return found;
}

}  // namespace
}  // namespace zcopy::test::facts

int main() try {
  using namespace zcopy::test::facts;
  std::cout << Json{
      {"device", zcopy::test::checked_device_name()},
      {"claims", claims()},
      {"quirks", quirks()},
      {"treatments", treatments()},
      {"requests",
       requests()}}.dump(1);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
