#include "support/fixture.hpp"

#include <algorithm>
#include <future>
#include <mutex>
#include <numeric>

namespace zcopy::test {
namespace {

constexpr const char* kSource = R"(
kernel void add(global const uint* in, global uint* out, uint amount) {
  out[get_global_id(0)] = in[get_global_id(0)] + amount;
}
kernel void bump(global uchar* bytes, ulong offset, uchar amount) {
  bytes[offset + get_global_id(0)] += amount;
}
kernel void brighten(read_only image2d_t in, write_only image2d_t out) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imageui(out, at, read_imageui(in, at) + 1);
}
kernel void add_rows(global const uchar* in, int in_offset, int in_pitch, global uchar* out,
                     int out_offset, int out_pitch, int width) {
  const int x = get_global_id(0) % width;
  const int y = get_global_id(0) / width;
  out[out_offset + y * out_pitch + x] = in[in_offset + y * in_pitch + x] + 1;
}
kernel void copy_pixels(read_only image2d_t in, write_only image2d_t out) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(out, at, read_imagef(in, at));
}
kernel void add_wide(global const uint8* in, global uint8* out, uint amount) {
  out[get_global_id(0)] = in[get_global_id(0)] + amount;
})";

cl::CommandQueue make_queue(bool in_order) {
  const cl::Device device(shared_workspace().device(), true);
  const cl_command_queue_properties wanted = in_order ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  return {tools::context_of(shared_workspace()), device,
          wanted & device.getInfo<CL_DEVICE_QUEUE_PROPERTIES>()};
}

}  // namespace

Words ramp(size_t count, uint32_t first) {
  Words result(count);
  std::iota(result.begin(), result.end(), first);
  return result;
}

Array::Array(size_t count, uint32_t first, size_t offset)
    : block_(count + offset / sizeof(uint32_t)),
      span_(block_.data() + offset / sizeof(uint32_t), count) {
  fill(first);
}

void Array::fill(uint32_t first) const { std::iota(begin(), end(), first); }

Gate::Gate(cl_command_queue queue)
    : event_(cl::CommandQueue(queue, true).getInfo<CL_QUEUE_CONTEXT>()) {
  tools::check_opencl(clEnqueueBarrierWithWaitList(queue, 1, &event_(), nullptr), "barrier");
}

Gate::~Gate() {
  if (opener_.joinable()) opener_.join();
  open();
}

void Gate::open() {
  if (!open_.exchange(true)) clSetUserEventStatus(event_(), CL_COMPLETE);
}

void Gate::open_when_idle() {
  opener_ = std::thread([this] {
    let_other_threads_run();
    open();
  });
}

BufferOptions ReleaseSignal::options(zcopy_route route) {
  BufferOptions options(route);
  options.release_user_data = this;
  options.release_callback = [](void* data) {
    auto& self = *static_cast<ReleaseSignal*>(data);
    self.then_();
    self.fired_ = true;
  };
  return options;
}

bool ReleaseSignal::comes_unprompted() const {
  let_other_threads_run();
  return fired_;
}

const Workspace& shared_workspace() {
  static const auto* const workspace = new Workspace;
  return *workspace;
}

void* extension(const char* name) {
  const cl::Device device(shared_workspace().device(), true);
  return clGetExtensionFunctionAddressForPlatform(
      cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>())(), name);
}

const char* checked_device_name() {
  if (std::getenv("ZCOPY_TEST_DRIVER") != nullptr && layer() == nullptr) {
    throw std::runtime_error("the test layer is not loaded; check OPENCL_LAYERS and the loader");
  }
  return shared_workspace().device_name();
}

LayerControl* layer() {
  static auto* const control = static_cast<LayerControl*>(extension(kLayerControlName));
  return control;
}

bool is_imitated_gpu() {
  return std::string_view(shared_workspace().device_name()).ends_with("(imitated)");
}

bool needs_kernels_kept() {
  return std::string_view(shared_workspace().device_name()).starts_with("NVIDIA");
}

bool has_quirk(const Workspace& workspace, std::string_view name) {
  return std::ranges::any_of(workspace.quirks(), [&](const zcopy_quirk& quirk) {
    return quirk.in_force != 0 && quirk.name == name;
  });
}

zcopy_placement expected_placement() {
  const char* wanted = std::getenv("ZCOPY_TEST_PLACEMENT");
  for (const zcopy_placement placement : {ZCOPY_IN_PLACE, ZCOPY_MIRRORED, ZCOPY_STAGED}) {
    if (wanted != nullptr && std::string(wanted) == zcopy_placement_name(placement))
      return placement;
  }
  throw std::runtime_error("set ZCOPY_TEST_PLACEMENT to 'in place', 'mirrored' or 'staged'");
}

cl::Kernel kernel_named(const char* name) {
  static const auto* const program =
      new cl::Program(tools::build_program(shared_workspace(), kSource));
  cl::Kernel kernel(*program, name);
  if (needs_kernels_kept()) {
    static std::mutex mutex;
    static auto* const kept = new std::vector<cl::Kernel>;
    const std::scoped_lock lock(mutex);
    kept->push_back(kernel);
  }
  return kernel;
}

cl::Event add(cl_command_queue queue, cl_mem in, cl_mem out, size_t count, uint32_t amount) {
  cl::Kernel kernel = kernel_named("add");
  kernel.setArg(0, sizeof(cl_mem), &in);
  kernel.setArg(1, sizeof(cl_mem), &out);
  kernel.setArg(2, amount);
  cl::Event event;
  cl::CommandQueue(queue, true)
      .enqueueNDRangeKernel(kernel, cl::NullRange, count, cl::NullRange, nullptr, &event);
  return event;
}

void on_threads(uint32_t count, const std::function<void(uint32_t)>& work) {
  std::vector<std::future<void>> threads;
  for (uint32_t i = 0; i < count; ++i) threads.push_back(std::async(std::launch::async, work, i));
  for (auto& thread : threads) thread.get();
}

zcopy_status status_of(const std::function<void()>& call) {
  try {
    call();
    return ZCOPY_OK;
  } catch (const Error& error) {
    return error.status();
  }
}

OnQueue::OnQueue(bool in_order)
    : queue(make_queue(in_order)), workspace(Workspace::adopt(queue())) {}

void OnQueue::run_add(Io& io, size_t count, uint32_t amount) const {
  io.run([&](const auto& run) { add(run["x"], run["y"], count, amount); });
}

}  // namespace zcopy::test
