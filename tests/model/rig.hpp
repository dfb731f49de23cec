// The model test's own use of OpenCL: its contexts and kernels.
#pragma once

#include <map>

#include "model/gates.hpp"
#include "model/spans.hpp"
#include "support/routes.hpp"

namespace zcopy::model {

using test::Bytes;

constexpr size_t kBytes = 2048;

inline cl::Context context_of(const cl::CommandQueue& queue) {
  return queue.getInfo<CL_QUEUE_CONTEXT>();
}
inline cl::CommandQueue queue_of(const zcopy_workspace* workspace) {
  return cl::CommandQueue(zcopy_workspace_queue(workspace), true);
}
inline cl::CommandQueue queue_of(const Stream& stream) {
  return cl::CommandQueue(zcopy_stream_queue(stream.get()), true);
}

// Where a kernel finds its bytes.
struct Argument {
  // Sets the kernel's arguments from that index on: an image of CL_UNORM_INT8, or for each plane a
  // pointer, an offset and a pitch, as zcopy_frame_set_kernel_args does.
  std::function<void(cl::Kernel&, cl_uint)> set;
  bool is_image = false;
  cl_uint plane_count = 1;
  cl_uint plane = 0;  // The one that the kernel uses.
};

using SetMemory = std::function<void(cl_kernel, cl_uint)>;
SetMemory set_mem(cl_mem mem);
Argument image_argument(const SetMemory& set);
// The plane's offset counts from the start of what `set` gives.
Argument plane_argument(const SetMemory& set, const Plane& plane);

// What lasts for the whole process: two contexts on one device, and their kernels.
class Rig {
 public:
  static Rig& instance();

  // Each of these comes after the rig's last launch on the queue. The rows all have one size.
  void observe(const cl::CommandQueue& queue, const Argument& in, const Spans& rows,
               const cl::Buffer& witness);
  void fill(const cl::CommandQueue& queue, const Argument& out, const Spans& rows, uint8_t first);
  // Not for images, which a kernel of OpenCL 1.2 can only read or only write.
  void bump(const cl::CommandQueue& queue, const Argument& both, const Spans& rows);
  // Once they have all ended.
  void forget_launches();

  bool has_images_of(cl_channel_order order, zcopy_access access) const;

  Workspace in_order;
  Workspace out_of_order;
  Workspace other_context;
  Gates gates;
  const std::vector<zcopy_route> routes = test::device_routes();
  const std::string file = test::temporary_file(test::pattern(2 * kBytes, 77));

 private:
  Rig();
  const cl::Program& program_for(const cl::CommandQueue& queue);
  void launch(const cl::CommandQueue& queue, const std::string& name, const Argument& memory,
              const Spans& rows, const std::function<void(cl::Kernel&)>& set_first);

  const bool shares_kernel_state_ = test::has_quirk(in_order, "shared-kernel-state");
  std::map<std::pair<cl_context, size_t>, cl::Program> programs_;  // By context and copy.
  std::map<cl_command_queue, size_t> copy_of_queue_;
  std::map<cl_command_queue, cl::Event> last_launch_;
  std::vector<cl::Kernel> launched_;
};

}  // namespace zcopy::model
