#include "model/rig.hpp"

namespace zcopy::model {
namespace {

// One work-item does all, so that each kernel is compiled for only one shape.
constexpr const char* kSource = R"(
#define SIZE int row_bytes, int rows
#define PLANES(type) int plane, global type* p0, int offset0, int pitch0, \
    global type* p1, int offset1, int pitch1, global type* p2, int offset2, int pitch2
#define BYTE (plane == 0 ? p0 + offset0 + y * pitch0 : \
              plane == 1 ? p1 + offset1 + y * pitch1 : p2 + offset2 + y * pitch2)[x]
#define EACH(step) for (int y = 0; y < rows; ++y) for (int x = 0; x < row_bytes; x += step)

kernel void observe(global uchar* witness, SIZE, PLANES(const uchar)) {
  EACH(1) witness[y * row_bytes + x] = BYTE;
}
kernel void fill(uchar first, SIZE, PLANES(uchar)) {
  EACH(1) BYTE = first + y * row_bytes + x;
}
kernel void bump(uchar amount, SIZE, PLANES(uchar)) {
  EACH(1) BYTE += amount;
}
kernel void observe_image(global uchar* witness, SIZE, read_only image2d_t in) {
  const int channels = row_bytes / get_image_width(in);
  EACH(1) {
    const int4 pixel = convert_int4(read_imagef(in, (int2)(x / channels, y)) * 255.0f + 0.5f);
    const int values[4] = {pixel.x, pixel.y, pixel.z, pixel.w};
    witness[y * row_bytes + x] = values[x % channels];
  }
}
kernel void fill_image(uchar first, SIZE, write_only image2d_t out) {
  const int channels = row_bytes / get_image_width(out);
  EACH(channels) {
    const int4 pixel = ((int4)(0, 1, 2, 3) + first + y * row_bytes + x) & 255;
    write_imagef(out, (int2)(x / channels, y), convert_float4(pixel) / 255.0f);
  }
})";
constexpr cl_uint kKernelPlanes = 3;

Workspace adopt_new_queue(cl_command_queue_properties wanted) {
  const cl::Device device(test::shared_workspace().device(), true);
  return Workspace::adopt(
      cl::CommandQueue(tools::context_of(test::shared_workspace()), device,
                       wanted & device.getInfo<CL_DEVICE_QUEUE_PROPERTIES>())());
}

}  // namespace

SetMemory set_mem(cl_mem mem) {
  return [mem](cl_kernel kernel, cl_uint index) {
    tools::check_opencl(clSetKernelArg(kernel, index, sizeof(cl_mem), &mem), "clSetKernelArg");
  };
}

Argument image_argument(const SetMemory& set) {
  return {[set](cl::Kernel& kernel, cl_uint index) { set(kernel(), index); }, true};
}

Argument plane_argument(const SetMemory& set, const Plane& plane) {
  return {[set, plane](cl::Kernel& kernel, cl_uint index) {
    set(kernel(), index);
    kernel.setArg(index + 1, static_cast<cl_int>(plane.top()));
    kernel.setArg(index + 2, static_cast<cl_int>(plane.signed_pitch()));
  }};
}

Rig& Rig::instance() {
  static auto* const rig = new Rig;
  return *rig;
}

Rig::Rig()
    : in_order(adopt_new_queue(0)),
      out_of_order(adopt_new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) {
  for (const Workspace* workspace : {&in_order, &other_context}) {
    programs_[{workspace->context(), 0}] = tools::build_program(*workspace, kSource);
  }
}

// Where a program's kernels must not run on two queues at once, each queue gets its own copy.
const cl::Program& Rig::program_for(const cl::CommandQueue& queue) {
  const Workspace& workspace = context_of(queue)() == in_order.context() ? in_order : other_context;
  size_t copy = 0;
  if (shares_kernel_state_)
    copy = copy_of_queue_.try_emplace(queue(), copy_of_queue_.size()).first->second;
  cl::Program& program = programs_[{workspace.context(), copy}];
  if (program() == nullptr) program = tools::build_program(workspace, kSource);
  return program;
}

bool Rig::has_images_of(cl_channel_order order, zcopy_access access) const {
  const cl_mem_flags flags = access == ZCOPY_READ         ? CL_MEM_READ_ONLY
                             : access == ZCOPY_READ_WRITE ? CL_MEM_READ_WRITE
                                                          : CL_MEM_WRITE_ONLY;
  std::vector<cl::ImageFormat> formats;
  tools::context_of(in_order).getSupportedImageFormats(flags, CL_MEM_OBJECT_IMAGE2D, &formats);
  return std::ranges::any_of(formats, [&](const cl::ImageFormat& format) {
    return format.image_channel_order == order && format.image_channel_data_type == CL_UNORM_INT8;
  });
}

// A new kernel each time: NVIDIA's driver cannot switch an argument between a cl_mem and a pointer.
void Rig::launch(const cl::CommandQueue& queue, const std::string& name, const Argument& memory,
                 const Spans& rows, const std::function<void(cl::Kernel&)>& set_first) {
  const std::string full_name = memory.is_image ? name + "_image" : name;
  cl::Kernel kernel(program_for(queue), full_name.c_str());
  set_first(kernel);
  kernel.setArg(1, static_cast<cl_int>(rows.front().bytes));
  kernel.setArg(2, static_cast<cl_int>(rows.size()));
  if (memory.is_image) {
    memory.set(kernel, 3);
  } else {
    kernel.setArg(3, static_cast<cl_int>(memory.plane));
    memory.set(kernel, 4);
    for (cl_uint unused = memory.plane_count; unused < kKernelPlanes; ++unused)
      plane_argument(set_mem(nullptr), {}).set(kernel, 4 + 3 * unused);
  }
  // An event orders the launches, since a barrier would hide one that zcopy has left out.
  cl::Event& last = last_launch_[queue()];
  std::vector<cl::Event> after;
  if (last() != nullptr) after.push_back(last);
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1, 1, &after, &last);
  if (test::needs_kernels_kept()) launched_.push_back(kernel);
}

void Rig::forget_launches() {
  copy_of_queue_.clear();
  last_launch_.clear();
  launched_.clear();
}

void Rig::observe(const cl::CommandQueue& queue, const Argument& in, const Spans& rows,
                  const cl::Buffer& witness) {
  launch(queue, "observe", in, rows, [&](auto& kernel) { kernel.setArg(0, witness); });
}

void Rig::fill(const cl::CommandQueue& queue, const Argument& out, const Spans& rows,
               uint8_t first) {
  launch(queue, "fill", out, rows, [&](auto& kernel) { kernel.setArg(0, first); });
}

void Rig::bump(const cl::CommandQueue& queue, const Argument& both, const Spans& rows) {
  launch(queue, "bump", both, rows, [](auto& kernel) { kernel.setArg(0, uint8_t{1}); });
}

}  // namespace zcopy::model
