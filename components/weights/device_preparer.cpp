#include "weights/device_preparer.hpp"

#include <array>

#include "weights/ranges.hpp"

namespace zcopy::weights {
namespace {

// Drivers fill faster with a wide pattern, and this is the widest.
constexpr std::array<char, 128> kZeros{};

size_t padded_for_fill(uint64_t bytes) {
  return static_cast<size_t>(round_up(bytes, kZeros.size()));
}

}  // namespace

DevicePreparer::DevicePreparer(const Request& request, Model& model, std::span<const Piece> pieces)
    : request_(request), model_(model), has_own_memory_(has_own_memory(request)) {
  uint64_t most_input_bytes = 0;
  uint64_t most_result_bytes = 0;
  for (const Piece& piece : pieces) {
    if (!piece.is_prepared) continue;
    const Entry& tensor = model.tensors()[piece.tensor];
    if (!is_streamed(tensor)) most_input_bytes = std::max(most_input_bytes, tensor.bytes);
    most_result_bytes = std::max(most_result_bytes, piece.tensor_bytes);
  }
  input_ = Buffer::allocate(request.workspace, static_cast<size_t>(most_input_bytes), ZCOPY_READ);
  result_ = Buffer::allocate(request.workspace, padded_for_fill(most_result_bytes),
                             ZCOPY_READ_WRITE, BufferOptions(ZCOPY_USE_REUSED));
}

// Streaming takes several threads, and no pinned memory of the tensor's size.
bool DevicePreparer::is_streamed(const Entry& tensor) const {
  return has_own_memory_ && tensor.bytes >= kLongRunBytes;
}

DevicePreparer::Input DevicePreparer::input_for(const Piece& piece) const {
  const Entry& tensor = model_.tensors()[piece.tensor];
  if (is_streamed(tensor)) return std::nullopt;
  return input_.overwrite<char>(0, static_cast<size_t>(tensor.bytes));
}

// For a queue that is out of order.
void DevicePreparer::barrier() const {
  check_opencl(clEnqueueBarrierWithWaitList(request_.workspace.queue(), 0, nullptr, nullptr),
               "clEnqueueBarrierWithWaitList");
}

void DevicePreparer::prepare(const Piece& piece, Input input) {
  cl_command_queue queue = request_.workspace.queue();
  check_opencl(clEnqueueFillBuffer(queue, result_.mem(), kZeros.data(), kZeros.size(), 0,
                                   padded_for_fill(piece.tensor_bytes), 0, nullptr, nullptr),
               "clEnqueueFillBuffer");
  check_opencl(clFlush(queue), "clFlush");

  const Entry& tensor = model_.tensors()[piece.tensor];
  Buffer streamed;
  if (input) {
    model_.read(tensor, 0, *input);
    input->unmap();
  } else {
    streamed = copy_of_range(request_, model_.file(tensor.file), tensor.offset, tensor.bytes);
  }
  barrier();

  const zcopy_stored_tensor stored = described(tensor);
  const zcopy_weights_options& options = request_.options;
  cl_event given = nullptr;
  const zcopy_status status =
      options.prepare_on_device(&stored, (input ? input_ : streamed).mem(), result_.mem(),
                                static_cast<size_t>(piece.tensor_bytes), &given, options.user_data);
  const Event done(given);
  check_callback(status, "preparing the tensor " + in_quotes(tensor.name));
  done.wait();
  barrier();
}

}  // namespace zcopy::weights
