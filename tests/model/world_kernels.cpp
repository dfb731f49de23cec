// Steps that launch kernels, on a handle or on a name of a run.
#include "model/world.hpp"

namespace zcopy::model {

Argument World::argument_for(zcopy_buffer* buffer, bool is_image, Plane plane) {
  const SetMemory set = [buffer](cl_kernel kernel, cl_uint index) {
    check(zcopy_buffer_set_kernel_arg(buffer, kernel, index));
  };
  if (is_image) return image_argument(set);
  if (zcopy_buffer_mem(buffer) != nullptr) return plane_argument(set, plane);
  // It is a view with no cl_mem of its own, unless its route uses pointers.
  cl_mem mem = nullptr;
  size_t offset = 0;
  const zcopy_status status = zcopy_buffer_mem_offset(buffer, &mem, &offset);
  if (status != ZCOPY_OK) return plane_argument(set, plane);
  plane.offset += offset;
  return plane_argument(set_mem(mem), plane);
}

Argument World::argument_for(const Handle& handle, size_t plane) {
  if (handle.frame == nullptr)
    return argument_for(handle.buffer, handle.is_image, handle.planes_or_all()[plane]);
  const SetMemory set = [frame = handle.frame](cl_kernel kernel, cl_uint index) {
    check(zcopy_frame_set_kernel_args(frame, kernel, index));
  };
  if (!handle.is_image) {
    return {[set](cl::Kernel& kernel, cl_uint index) { set(kernel(), index); }, false,
            static_cast<cl_uint>(handle.planes.size()), static_cast<cl_uint>(plane)};
  }
  // The kernels take only one image.
  if (handle.planes.size() == 1) return image_argument(set);
  zcopy_plane seen = ZCOPY_PLANE_INIT;
  check(zcopy_frame_plane(handle.frame, plane, &seen));
  return image_argument(set_mem(seen.mem));
}

void World::enqueue_kernel(const cl::CommandQueue& queue, const Argument& argument,
                           const Spans& rows, zcopy_access access, const std::string& what) {
  const bool bumps = access == ZCOPY_READ_WRITE && !argument.is_image;
  const bool fills = writes(access) && !bumps;
  const auto first = static_cast<uint8_t>(random_());
  Expected before;
  for (const Span& row : rows) {
    for (int16_t& byte : std::span(row.expected(), row.bytes)) {
      const size_t index = before.size();
      before.push_back(byte);
      if (fills) byte = static_cast<uint8_t>(first + index);
      if (bumps && byte != kUndefined) byte = static_cast<uint8_t>(byte + 1);
    }
  }
  if (reads(access)) {
    const size_t bytes = before.size();
    const cl::Buffer witness(context_of(queue), CL_MEM_READ_WRITE, bytes);
    rig_.observe(queue, argument, rows, witness);
    witnesses_.push_back({"what a kernel read of " + what, before, [queue, witness, bytes] {
                            Bytes seen(bytes);
                            queue.enqueueReadBuffer(witness, CL_TRUE, 0, bytes, seen.data());
                            return seen;
                          }});
  }
  if (fills) rig_.fill(queue, argument, rows, first);
  if (bumps) rig_.bump(queue, argument, rows);
}

void World::launch(const cl::CommandQueue& queue, const Argument& argument, const Spans& rows,
                   zcopy_access access, const std::string& what) {
  call(text("launch on ", name_of(queue), " to ", zcopy_access_name(access), " ", what), {},
       Blocks::kMaybe, [&] {
         enqueue_kernel(queue, argument, rows, access, what);
         return ZCOPY_OK;
       });
}

void World::launch() {
  const Handle* handle = some_handle([](const Handle& one) { return !one.root->bound; });
  if (handle == nullptr) return;
  Object& object = handle->object();
  auto access = static_cast<zcopy_access>(1 + below(3));
  if (!writes(handle->device_access())) access = ZCOPY_READ;
  if (!reads(handle->device_access())) access = ZCOPY_WRITE;
  if (!launch_outcome(*handle, writes(access)).may_succeed || object.stale ||
      !follow_other_imports(object)) {
    return;
  }

  // Any queue of the context may read what the device cannot write, once it has arrived.
  cl::CommandQueue queue = some_queue();
  if (writes(object.device_access) || object.has_writers || context_of(queue)() != object.context)
    queue = handle->root->queue;
  const bool shared = roots_of(object).size() > 1 || object.was_shared;
  if (shared && object.has_writers && object.last_writer() != queue()) return;
  object.has_readers |= queue() != handle->root->queue() || shared;
  object.was_launched = true;
  const Planes planes = handle->planes_or_all();
  const size_t plane = below(planes.size());
  launch(queue, argument_for(*handle, plane), planes[plane].rows_in(handle->span), access,
         name_of(*handle));
}

void World::use_name(Io& io, const std::string& name) {
  const Binding& binding = io.bindings.at(name);
  if (!io.run.memory_of.contains(name) || !binding.attached()) return;
  RunMemory& memory = *io.run.memory_of[name];
  const Span on_device{&memory.on_device, binding.base().offset, binding.base().bytes};
  const Planes planes = binding.planes();
  const std::string what = text("'", name, "' of ", name_of(io));
  if (name_writes(name)) forget_rival_inputs(memory.span);
  if (binding.handle != nullptr && binding.handle->frame != nullptr) {
    for (size_t i = 0; i < planes.size(); ++i) {
      launch(io.queue, argument_for(*binding.handle, i), planes[i].rows_in(on_device),
             direction_of(name), text("plane ", i, " of ", what));
    }
    return;
  }

  cl_mem mem = nullptr;
  const zcopy_status status = zcopy_io_mem(io.io, name.c_str(), &mem);
  // The buffer that a pointer stood for may have been released in this run.
  if (status == ZCOPY_ERROR_RELEASED && memory.object != nullptr && memory.object->was_shared)
    return;
  check(status);
  const bool is_image = binding.handle != nullptr && binding.handle->is_image;
  const size_t way = below(3);
  Argument argument;
  if (way == 0 || mem == nullptr) {
    zcopy_buffer* buffer = nullptr;
    check(zcopy_io_buffer(io.io, name.c_str(), &buffer));
    argument = argument_for(buffer, is_image, planes[0]);
  } else {
    const SetMemory by_name = [&](cl_kernel kernel, cl_uint index) {
      check(zcopy_io_set_kernel_arg(io.io, name.c_str(), kernel, index));
    };
    const SetMemory set = way == 1 ? by_name : set_mem(mem);
    argument = is_image ? image_argument(set) : plane_argument(set, planes[0]);
  }
  launch(io.queue, argument, planes[0].rows_in(on_device), direction_of(name), what);
}

}  // namespace zcopy::model
