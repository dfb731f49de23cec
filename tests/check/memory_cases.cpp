// Programs that waste memory, for the adviser. With `after`, each has the advised change.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <fstream>
#include <zcopy/zcopy.hpp>

#include "cases.hpp"

namespace {

constexpr size_t kBlock = 4 << 20;
constexpr size_t kBlockItems = kBlock / sizeof(int);
constexpr size_t kTensors = 8;
constexpr int kRounds = 24;

// A file of weights in the working folder. All numbers but each tensor's first are 7.
class Model {
 public:
  Model() {
    std::vector<int> tensor(kBlockItems, 7);
    std::ofstream file(kPath, std::ios::binary);
    for (size_t i = 0; i < kTensors; ++i) {
      ++tensor[0];
      file.write(reinterpret_cast<const char*>(tensor.data()), kBlock);
    }
    file.close();
    const int fd = open(kPath, O_RDONLY);
    mapping_ = static_cast<char*>(mmap(nullptr, kTensors * kBlock, PROT_READ, MAP_SHARED, fd, 0));
    close(fd);
  }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() {
    munmap(mapping_, kTensors * kBlock);
    unlink(kPath);
  }

  char* tensor(size_t index) const { return mapping_ + index * kBlock; }

  static constexpr const char* kPath = "weights.bin";

 private:
  char* mapping_;
};

class Holders : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  // The first buffer is gone before the peak, and a sub-buffer keeps the second alive.
  bool peak() {
    { const cl::Buffer first = block(3 * kBlock); }
    cl::Buffer kept = block(2 * kBlock);  // Twice the block.
    kept = sub_buffer(kept, 0);
    const cl::Buffer last = block(4 * kBlock);  // Four times the block.
    add(kept, last);
    return fetch(last) == 1;
  }

  // Its peak is in no OpenCL call.
  bool host_peak() {
    const cl::Buffer buffer = block();
    return std::ranges::count(std::vector<char>(64 * kBlock, 1), 1) == 64 * kBlock;
  }

  bool two_processes() {
    const cl::Buffer buffer = block(4 * kBlock);
    const pid_t child = fork();
    if (child == 0) {
      execl("/proc/self/exe", "advise_cases", "peak", "before", nullptr);
      _exit(1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0 && fetch(buffer) == 0;
  }

  bool leak() {
    const cl::Buffer state = block();
    for (int i = 0; i < kRounds; ++i) {
      const cl::Buffer result(context_, CL_MEM_READ_WRITE, kBlock);  // The leak.
      queue_.enqueueFillBuffer(result, 0, 0, kBlock);
      add(state, result);
      if (faulty_) clRetainMemObject(result());
    }
    return true;
  }

  // A queue of frames and a model that loads as it runs both grow, and neither leaks.
  bool no_leak() {
    std::deque<cl::Buffer> frames;
    std::vector<cl::Buffer> layers;
    for (int i = 0; i < 2 * kRounds; ++i) {
      frames.push_back(block(kBytes));
      layers.emplace_back(context_, CL_MEM_READ_WRITE, kBytes);
      add(frames.back(), layers.back());
      if (frames.size() > 12) frames.pop_front();
    }
    for (const cl::Buffer& layer : layers) add(layer, layer);
    return true;
  }

  // Each object is released at once, and stays until its launch has run.
  bool released_in_queue() {
    cl::UserEvent gate(context_);
    const std::vector<cl::Event> gates{gate};
    queue_.enqueueBarrierWithWaitList(&gates);
    for (int i = 0; i < kRounds; ++i) {
      const cl::Buffer result(context_, CL_MEM_READ_WRITE, kBlock);
      queue_.enqueueNDRangeKernel(bound("add", result, result), cl::NullRange, kCount);
    }
    gate.setStatus(CL_COMPLETE);
    queue_.finish();
    return true;
  }

  // As the system ends a program that has run out of memory.
  bool killed() {
    const cl::Buffer first = block(kBytes);
    for (int i = 0; i < 300; ++i) add(first, first);
    const cl::Buffer last = block(8 * kBlock);
    const std::vector<char> array(64 * kBlock, 1);
    if (std::ranges::count(array, 1) > 0) std::raise(SIGKILL);
    return false;
  }

  bool only_filled() {
    const cl::Buffer used = block();
    const cl::Buffer spare = faulty_ ? block(8 * kBlock) : used;
    add(used, used);
    return true;
  }

  bool never_used() {
    const cl::Buffer used = block();
    const cl::Buffer spare = faulty_ ? cl::Buffer(context_, CL_MEM_READ_WRITE, 8 * kBlock) : used;
    add(used, used);
    return true;
  }

  bool made_early() {
    const auto make = [&] { return cl::Buffer(context_, CL_MEM_READ_WRITE, 8 * kBlock); };
    const cl::Buffer early = faulty_ ? make() : cl::Buffer();
    {
      const cl::Buffer first = block(8 * kBlock);
      for (int i = 0; i < kRounds; ++i) add(first, first);
    }
    const cl::Buffer last = faulty_ ? early : make();
    add(last, last);
    return true;
  }

  bool made_each_step() {
    const cl::Buffer kept = block();
    for (int i = 0; i < kRounds; ++i) add(kept, faulty_ ? block() : kept);
    return true;
  }

  bool file_weights() {
    const Model model;
    if (!faulty_) {
      const zcopy::Workspace workspace = zcopy::Workspace::adopt(queue_());
      const zcopy::Buffer weights = zcopy::Buffer::open_file(workspace, Model::kPath);
      return reads_seven(cl::Buffer(weights.mem(), true));
    }
    const cl::Buffer weights(context_, CL_MEM_READ_ONLY, kTensors * kBlock);
    for (size_t i = 0; i < kTensors; ++i)
      queue_.enqueueWriteBuffer(weights, CL_TRUE, i * kBlock, kBlock, model.tensor(i));
    return reads_seven(weights);
  }

  bool repacked_weights() { return through_kernel(/*is_result=*/false); }
  // The same commands, on a file of frames whose results the host wants.
  bool frames_from_file() { return through_kernel(/*is_result=*/true); }

  bool repacked_through_one_object() { return through_kernel(/*is_result=*/false, block()); }

  bool one_array_both_ways() {
    std::vector<int> array(kBlockItems);
    const cl::Buffer buffer = block();
    for (int i = 0; i < kRounds; ++i) {
      ++array[9];
      queue_.enqueueWriteBuffer(buffer, CL_TRUE, 0, kBlock, array.data());
      add(buffer, buffer);
      queue_.enqueueReadBuffer(buffer, CL_TRUE, 0, kBlock, array.data());
    }
    return array[9] == 2 * kRounds;
  }

  bool array_weights() {
    std::vector<std::vector<int>> arrays;
    std::vector<cl::Buffer> weights;
    for (size_t i = 0; i < kTensors; ++i) {
      arrays.emplace_back(kBlockItems, 7);
      weights.emplace_back(context_, CL_MEM_COPY_HOST_PTR, kBlock, arrays.back().data());
      if (!faulty_) arrays.clear();
    }
    return std::ranges::all_of(weights, [&](const cl::Buffer& one) { return reads_seven(one); });
  }

 private:
  cl::Buffer block(size_t bytes = kBlock) const {
    cl::Buffer buffer(context_, CL_MEM_READ_WRITE, bytes);
    queue_.enqueueFillBuffer(buffer, 0, 0, bytes);
    queue_.finish();
    return buffer;
  }

  bool reads_seven(const cl::Buffer& weights) const {
    const cl::Buffer result = plain();
    add(weights, result);
    return fetch(result) == 8;
  }

  bool through_kernel(bool is_result, const cl::Buffer& kept = {}) const {
    const Model model;
    std::vector<cl::Buffer> repacked;
    for (size_t i = 0; i < kTensors; ++i) {
      const cl::Buffer stored =
          kept() != nullptr ? kept : cl::Buffer(context_, CL_MEM_READ_ONLY, kBlock);
      queue_.enqueueWriteBuffer(stored, CL_TRUE, 0, kBlock, model.tensor(i));
      launch("add", stored, repacked.emplace_back(context_, CL_MEM_READ_WRITE, kBlock),
             kBlockItems);
    }
    return !is_result ||
           std::ranges::all_of(repacked, [&](const cl::Buffer& one) { return fetch(one) == 8; });
  }
};

}  // namespace

CaseTable memory_cases() {
  return {CASE(Holders, peak),
          CASE(Holders, host_peak),
          CASE(Holders, two_processes),
          CASE(Holders, leak),
          CASE(Holders, no_leak),
          CASE(Holders, released_in_queue),
          CASE(Holders, killed),
          CASE(Holders, only_filled),
          CASE(Holders, repacked_through_one_object),
          CASE(Holders, never_used),

          CASE(Holders, made_early),
          CASE(Holders, made_each_step),
          CASE(Holders, file_weights),
          CASE(Holders, repacked_weights),
          CASE(Holders, frames_from_file),
          CASE(Holders, one_array_both_ways),
          CASE(Holders, array_weights)};
}
