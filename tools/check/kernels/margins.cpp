#include "check/kernels/margins.hpp"

#include <algorithm>
#include <list>

#include "common/text.hpp"

namespace zcopy::checker {
namespace {

// It is a multiple of any device's base alignment.
constexpr size_t kMargin = 32 << 10;
constexpr size_t kLargestCopied = 256 << 20;
constexpr char kMarginByte = '\xa5';

using Mem = std::shared_ptr<_cl_mem>;

Mem owned(cl_mem mem) { return mem != nullptr ? Mem(mem, next.clReleaseMemObject) : nullptr; }

// Its commands go to an in-order queue, while no other command uses the operand.
class Padded {
 public:
  Padded(const Operand& operand, cl_command_queue queue)
      : operand_(operand), queue_(queue), bytes_(operand.memory->bytes) {
    whole_ = owned(
        next.clCreateBuffer(operand.memory->context, 0, bytes_ + 2 * kMargin, nullptr, nullptr));
    const cl_buffer_region inside{kMargin, bytes_};
    const auto fill = [&](size_t offset) {
      return next.clEnqueueFillBuffer(queue, whole_.get(), &kMarginByte, 1, offset, kMargin, 0,
                                      nullptr, nullptr);
    };
    if (whole_ && fill(0) == CL_SUCCESS && fill(kMargin + bytes_) == CL_SUCCESS &&
        copy(operand.memory->mem, 0, whole_.get(), kMargin) == CL_SUCCESS)
      inside_ = owned(
          next.clCreateSubBuffer(whole_.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &inside, nullptr));
  }

  // Null if the driver refused any of it.
  cl_mem mem() const { return inside_.get(); }

  cl_int copy_back() const { return copy(whole_.get(), kMargin, operand_.memory->mem, 0); }

  void judge(const Use& launch) const {
    const size_t before = margin_at(0).find_first_not_of(kMarginByte);
    const size_t after = margin_at(kMargin + bytes_).find_last_not_of(kMarginByte);
    if (before == std::string::npos && after == std::string::npos) return;
    report(Kind::kOutOfBoundsWrite, *operand_.object->subject, operand_.use_in(launch),
           after != std::string::npos ? tools::text("the kernel writes as far as ", after + 1,
                                                    " bytes past the object's end")
                                      : tools::text("the kernel writes ", kMargin - before,
                                                    " bytes before the object's start"));
  }

 private:
  cl_int copy(cl_mem from, size_t from_offset, cl_mem to, size_t to_offset) const {
    return next.clEnqueueCopyBuffer(queue_, from, to, from_offset, to_offset, bytes_, 0, nullptr,
                                    nullptr);
  }

  std::string margin_at(size_t offset) const {
    std::string margin(kMargin, kMarginByte);
    next.clEnqueueReadBuffer(queue_, whole_.get(), CL_TRUE, offset, kMargin, margin.data(), 0,
                             nullptr, nullptr);
    return margin;
  }

  const Operand& operand_;
  cl_command_queue queue_;
  size_t bytes_;
  Mem whole_;
  Mem inside_;
};

}  // namespace

std::vector<Operand> fit_for_margins(const Step& step, const std::vector<Operand>& operands) {
  std::vector<Operand> fit;
  // Copying back would undo what an unordered command wrote meanwhile.
  if (!step.may_wait() || state().order.allows_races()) return fit;
  for (const Operand& operand : operands) {
    // A kernel with SVM may be talking to the host, and then never ends while the checker waits.
    if (operand.is_released || operand.host != nullptr ||
        (operand.object && operand.object->pointer != nullptr))
      return {};
    if (!operand.object) continue;
    const Object& object = *operand.object;
    const bool is_alone = std::ranges::none_of(operands, [&](const Operand& other) {
      return &other != &operand && other.object && other.object->family == object.family &&
             other.object->whole.overlaps(object.whole);
    });
    if (is_alone && operand.parameter.may_write && !object.is_image &&
        !object.family->is_imported && !object.family->wrap && object.family->maps.empty() &&
        object.subject->bytes <= kLargestCopied &&
        !object.subject->ignores(Kind::kOutOfBoundsWrite))
      fit.push_back(operand);
  }
  return fit;
}

cl_int launch_with_margins(const Step& step, Kernel kernel, const std::vector<Operand>& chosen,
                           cl_event* event) {
  const Command& command = step.command();
  const Enqueue& at = command.at;
  if (at.waits > 0 &&
      next.clEnqueueBarrierWithWaitList(at.queue, at.waits, at.wait_list, nullptr) != CL_SUCCESS)
    return command.submit(event);
  std::list<Padded> copies;
  for (const Operand& operand : chosen) {
    cl_mem mem = copies.emplace_back(operand, at.queue).mem();
    if (mem == nullptr) return command.submit(event);
    std::memcpy(kernel.arguments[operand.index].value.data(), &mem, sizeof(cl_mem));
  }
  const auto padded =
      kernel.remake(info<cl_program>(next.clGetKernelInfo, command.kernel, CL_KERNEL_PROGRAM));
  if (!padded || command.launch(padded.get(), event) != CL_SUCCESS) return command.submit(event);
  cl_int code = CL_SUCCESS;
  for (const Padded& copy : copies) code = std::min(code, copy.copy_back());
  for (const Padded& copy : copies) copy.judge(step.use());
  if (code != CL_SUCCESS) next.clReleaseEvent(*event);
  return code;
}

}  // namespace zcopy::checker
