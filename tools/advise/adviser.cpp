// The hooks that tell which bytes each of a program's calls moves.
#include "advise/adviser.hpp"

#include <pthread.h>

#include <algorithm>
#include <set>

#include "advise/readers.hpp"
#include "advise/timing.hpp"

namespace zcopy::advise {
namespace {

// Reads the device's side of an upload into host memory of the same layout.
using ReadBack = std::function<cl_int(void* to)>;

constexpr size_t kMostRemembered = 1 << 16;

struct History {
  Account* wrap = nullptr;
  Span host{};
  std::map<void*, Account*> maps;
  std::set<size_t> uploaded_places;
};

// An entry is replaced when the driver uses a handle again.
auto& histories = *new std::map<cl_mem, History>;
auto& initial_contents = *new std::set<std::pair<Account*, size_t>>;

// A transfer between host memory and an object, or SVM.
struct Move {
  const char* command;
  cl_mem mem;
  cl_bool blocks;
  const void* host;
  Spans layout;      // From `host`.
  size_t place = 0;  // A hash of its place on the device.
  bool is_image = false;

  Span addresses() const { return layout.shifted(address_of(host)).hull(); }
};

Account& account_here(const char* transfer, const char* command, cl_command_queue queue,
                      bool is_image) {
  return account_of({transfer, command, Stack::here(),
                     info<cl_device_id>(next.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE),
                     is_image});
}

// Reading or writing a wrapped object at its own pointer is another way to map it.
Account* wrap_under(const Move& move) {
  const Lock lock(advice_mutex());
  const History& history = histories[move.mem];
  const size_t host = address_of(move.host);
  return history.host.begin <= host && host < history.host.end ? history.wrap : nullptr;
}

void compare_with_device(Account& account, const Move& move, const ReadBack& read_back) {
  std::vector<char> held(move.layout.hull().end);
  if (read_back(held.data()) != CL_SUCCESS) return;
  const bool same = std::ranges::all_of(move.layout, [&](Span span) {
    return std::memcmp(&held[span.begin], static_cast<const char*>(move.host) + span.begin,
                       span.bytes()) == 0;
  });
  const Lock lock(advice_mutex());
  account.tally.sampled_bytes += move.layout.bytes();
  account.tally.wasted_bytes += same ? move.layout.bytes() : 0;
}

cl_int upload(const Move& move, const Call& call, const ReadBack& read_back) {
  const size_t bytes = move.layout.bytes();
  const bool blocks = move.blocks != CL_FALSE;
  if (Account* wrap = wrap_under(move))
    return time_command({move.command, bytes, wrap, blocks}, call);
  Account& account = account_here("upload", move.command, call.first.queue, move.is_image);
  bool compares = false;
  {
    const Lock lock(advice_mutex());
    count_as_read(move.addresses());
    leave_unwatched(move.addresses());
    if (histories[move.mem].uploaded_places.contains(move.place)) {
      account.tally.repeated_bytes += bytes;
      compares = move.host != nullptr && account.takes_sample();
    }
  }
  if (compares && reach_turn(call.first)) compare_with_device(account, move, read_back);
  const cl_int code = time_command({move.command, bytes, &account, blocks}, call);
  const Lock lock(advice_mutex());
  std::set<size_t>& places = histories[move.mem].uploaded_places;
  if (code == CL_SUCCESS && places.size() < kMostRemembered) places.insert(move.place);
  return code;
}

cl_int download(const Move& move, const Call& call) {
  Timed timed{move.command, move.layout.bytes(), wrap_under(move), move.blocks != CL_FALSE};
  if (timed.account == nullptr) {
    timed.account = &account_here("download", move.command, call.first.queue, move.is_image);
    // The bytes between rows are not this download's.
    if (move.layout.count() == 1) timed.download = move.addresses();
    const Lock lock(advice_mutex());
    judge_downloads(timed.download);
  }
  return time_command(timed, call);
}

size_t place_of(const size_t* origin, const size_t* region) {
  size_t place = 0;
  for (size_t i = 0; origin != nullptr && region != nullptr && i < 3; ++i)
    place = mixed(mixed(place, origin[i]), region[i]);
  return place;
}

Spans rect_layout(const size_t* origin, const size_t* region, size_t pitch, size_t slice_pitch) {
  if (origin == nullptr || region == nullptr) return {};
  return Spans(rect_rows(origin, region, pitch, slice_pitch));
}

Spans image_layout(cl_mem image, const size_t* region, size_t pitch, size_t slice_pitch) {
  if (region == nullptr) return {};
  const auto pixel_bytes = info<size_t>(next.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
  const auto type = info<cl_mem_object_type>(next.clGetMemObjectInfo, image, CL_MEM_TYPE);
  return Spans(
      pixel_rows(region, pixel_bytes, type == CL_MEM_OBJECT_IMAGE1D_ARRAY, pitch, slice_pitch));
}

void* map_object(const Move& move, const Enqueue& enqueue, cl_int* out_code,
                 const std::function<void*(cl_event*, cl_int*)>& submit) {
  Timed timed{move.command, move.layout.bytes(), nullptr, move.blocks != CL_FALSE};
  {
    const Lock lock(advice_mutex());
    timed.account = histories[move.mem].wrap;
  }
  if (timed.account == nullptr)
    timed.account = &account_here("map", move.command, enqueue.queue, move.is_image);
  void* mapped = nullptr;
  const cl_int code = time_command(timed, {enqueue, [&](cl_event* event) {
                                             cl_int result = CL_SUCCESS;
                                             mapped = submit(event, &result);
                                             return result;
                                           }});
  if (out_code != nullptr) *out_code = code;
  const Lock lock(advice_mutex());
  if (code == CL_SUCCESS) histories[move.mem].maps[mapped] = timed.account;
  return mapped;
}

// An unmap's time goes to its map.
cl_int unmap_object(const char* command, cl_mem mem, void* mapped, const Call& call) {
  Timed timed{command};
  {
    const Lock lock(advice_mutex());
    if (const auto map = histories[mem].maps.extract(mapped)) timed.account = map.mapped();
  }
  return time_command(timed, call);
}

cl_mem create_object(const char* command, cl_context context, cl_mem_flags flags, void* host,
                     const std::function<cl_mem()>& create) {
  const bool wraps = (flags & CL_MEM_USE_HOST_PTR) != 0;
  const bool is_image = std::string_view(command).starts_with("clCreateImage");
  Timed timed{command};
  if (wraps || (flags & CL_MEM_COPY_HOST_PTR) != 0) {
    const std::vector<cl_device_id> devices = devices_of(context);
    timed.account = &account_of({wraps ? "wrap" : "upload", command, Stack::here(),
                                 devices.empty() ? nullptr : devices[0], is_image,
                                 wraps ? address_of(host) % page_size() : 0});
  }
  cl_mem mem = nullptr;
  time_call(timed, [&] { mem = create(); });
  if (mem == nullptr) return nullptr;
  const auto bytes = info<size_t>(next.clGetMemObjectInfo, mem, CL_MEM_SIZE);
  const Spans source(address_of(host), timed.account != nullptr ? bytes : 0);
  const Lock lock(advice_mutex());
  count_object();
  histories[mem] = {wraps ? timed.account : nullptr, source.hull(), {}, {}};
  if (timed.account == nullptr) return mem;
  count_as_read(source.hull());
  Tally& tally = timed.account->tally;
  ++tally.count;
  tally.bytes += bytes;
  // An image's size may count padding that the host's memory lacks, and an object that kernels
  // write cannot stand in for a new one.
  if (wraps || is_image || (flags & CL_MEM_READ_ONLY) == 0 ||
      initial_contents.size() == kMostRemembered)
    return mem;
  tally.repeated_bytes += bytes;
  tally.sampled_bytes += bytes;
  if (!initial_contents.emplace(timed.account, hash_of(source)).second) tally.wasted_bytes += bytes;
  return mem;
}

cl_int launch_kernel(cl_kernel kernel, const Call& call) {
  const cl_int code = time_command(
      {is_tracing() ? text_info(next.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME) : ""}, call);
  const Lock lock(advice_mutex());
  if (code == CL_SUCCESS) count_launch();
  return code;
}

// Those of SVM's allocations that are alive, by their ends.
auto& svm_blocks = *new std::map<size_t, size_t>;

bool is_svm(const void* pointer) {
  const Lock lock(advice_mutex());
  const auto block = svm_blocks.upper_bound(address_of(pointer));
  return block != svm_blocks.end() && block->second <= address_of(pointer);
}

void install_creation(cl_icd_dispatch& table) {
#define ZCOPY_CREATE(name, ...) \
  create_object(#name, context, flags, host, [&] { return next.name(__VA_ARGS__, host, code); })
  table.clCreateBuffer = [](auto context, auto flags, size_t bytes, void* host, cl_int* code) {
    return ZCOPY_CREATE(clCreateBuffer, context, flags, bytes);
  };
  table.clCreateBufferWithProperties = [](auto context, auto list, auto flags, size_t bytes,
                                          void* host, cl_int* code) {
    return ZCOPY_CREATE(clCreateBufferWithProperties, context, list, flags, bytes);
  };
  table.clCreateImage = [](auto context, auto flags, auto format, auto shape, void* host,
                           cl_int* code) {
    return ZCOPY_CREATE(clCreateImage, context, flags, format, shape);
  };
  table.clCreateImageWithProperties = [](auto context, auto list, auto flags, auto format,
                                         auto shape, void* host, cl_int* code) {
    return ZCOPY_CREATE(clCreateImageWithProperties, context, list, flags, format, shape);
  };
  table.clCreateImage2D = [](auto context, auto flags, auto format, size_t width, size_t height,
                             size_t pitch, void* host, cl_int* code) {
    return ZCOPY_CREATE(clCreateImage2D, context, flags, format, width, height, pitch);
  };
  table.clCreateImage3D = [](auto context, auto flags, auto format, size_t width, size_t height,
                             size_t depth, size_t pitch, size_t slice, void* host, cl_int* code) {
    return ZCOPY_CREATE(clCreateImage3D, context, flags, format, width, height, depth, pitch,
                        slice);
  };
#undef ZCOPY_CREATE
  table.clCreateSubBuffer = [](cl_mem parent, auto... rest) {
    cl_mem mem = next.clCreateSubBuffer(parent, rest...);
    const Lock lock(advice_mutex());
    if (mem != nullptr) histories[mem] = {histories[parent].wrap, histories[parent].host, {}, {}};
    return mem;
  };
  table.clSVMAlloc = [](auto context, auto flags, size_t bytes, auto alignment) {
    void* block = next.clSVMAlloc(context, flags, bytes, alignment);
    if (block == nullptr) return block;
    const Lock lock(advice_mutex());
    count_object();
    svm_blocks[address_of(block) + bytes] = address_of(block);
    return block;
  };
  table.clSVMFree = [](cl_context context, void* block) {
    if (is_svm(block)) {
      const Lock lock(advice_mutex());
      svm_blocks.erase(svm_blocks.upper_bound(address_of(block)));
    }
    next.clSVMFree(context, block);
  };
}

void install_copies(cl_icd_dispatch& table) {
  table.clEnqueueWriteBuffer = [](auto queue, auto mem, auto blocks, size_t offset, size_t bytes,
                                  auto host, auto... rest) {
    return upload(
        {"clEnqueueWriteBuffer", mem, blocks, host, {0, bytes}, mixed(offset, bytes)},
        split_call(next.clEnqueueWriteBuffer, queue, mem, blocks, offset, bytes, host, rest...),
        [&](void* to) {
          return next.clEnqueueReadBuffer(queue, mem, CL_TRUE, offset, bytes, to, 0, nullptr,
                                          nullptr);
        });
  };
  table.clEnqueueReadBuffer = [](auto queue, auto mem, auto blocks, size_t offset, size_t bytes,
                                 auto host, auto... rest) {
    return download(
        {"clEnqueueReadBuffer", mem, blocks, host, {0, bytes}},
        split_call(next.clEnqueueReadBuffer, queue, mem, blocks, offset, bytes, host, rest...));
  };
  table.clEnqueueWriteBufferRect = [](auto queue, auto mem, auto blocks, auto origin,
                                      auto host_origin, auto region, size_t pitch, size_t slice,
                                      size_t host_pitch, size_t host_slice, auto host,
                                      auto... rest) {
    return upload(
        {"clEnqueueWriteBufferRect", mem, blocks, host,
         rect_layout(host_origin, region, host_pitch, host_slice), place_of(origin, region)},
        split_call(next.clEnqueueWriteBufferRect, queue, mem, blocks, origin, host_origin, region,
                   pitch, slice, host_pitch, host_slice, host, rest...),
        [&](void* to) {
          return next.clEnqueueReadBufferRect(queue, mem, CL_TRUE, origin, host_origin, region,
                                              pitch, slice, host_pitch, host_slice, to, 0, nullptr,
                                              nullptr);
        });
  };
  table.clEnqueueReadBufferRect = [](auto queue, auto mem, auto blocks, auto origin,
                                     auto host_origin, auto region, size_t pitch, size_t slice,
                                     size_t host_pitch, size_t host_slice, auto host,
                                     auto... rest) {
    return download(
        {"clEnqueueReadBufferRect", mem, blocks, host,
         rect_layout(host_origin, region, host_pitch, host_slice)},
        split_call(next.clEnqueueReadBufferRect, queue, mem, blocks, origin, host_origin, region,
                   pitch, slice, host_pitch, host_slice, host, rest...));
  };
  table.clEnqueueWriteImage = [](auto queue, auto mem, auto blocks, auto origin, auto region,
                                 size_t pitch, size_t slice, auto host, auto... rest) {
    return upload({"clEnqueueWriteImage", mem, blocks, host,
                   image_layout(mem, region, pitch, slice), place_of(origin, region), true},
                  split_call(next.clEnqueueWriteImage, queue, mem, blocks, origin, region, pitch,
                             slice, host, rest...),
                  [&](void* to) {
                    return next.clEnqueueReadImage(queue, mem, CL_TRUE, origin, region, pitch,
                                                   slice, to, 0, nullptr, nullptr);
                  });
  };
  table.clEnqueueReadImage = [](auto queue, auto mem, auto blocks, auto origin, auto region,
                                size_t pitch, size_t slice, auto host, auto... rest) {
    return download(
        {"clEnqueueReadImage", mem, blocks, host, image_layout(mem, region, pitch, slice), 0, true},
        split_call(next.clEnqueueReadImage, queue, mem, blocks, origin, region, pitch, slice, host,
                   rest...));
  };
  table.clEnqueueSVMMemcpy = [](auto queue, auto blocks, void* to, const void* from, size_t bytes,
                                auto... rest) {
    constexpr const char* kName = "clEnqueueSVMMemcpy";
    const Call call = split_call(next.clEnqueueSVMMemcpy, queue, blocks, to, from, bytes, rest...);
    if (is_svm(to) == is_svm(from)) return time_command({kName, bytes}, call);
    if (is_svm(from)) return download({kName, nullptr, blocks, to, {0, bytes}}, call);
    return upload({kName, nullptr, blocks, from, {0, bytes}, mixed(address_of(to), bytes)}, call,
                  [&](void* held) {
                    return next.clEnqueueSVMMemcpy(queue, CL_TRUE, held, to, bytes, 0, nullptr,
                                                   nullptr);
                  });
  };
}

void install_maps(cl_icd_dispatch& table) {
  table.clEnqueueMapBuffer = [](auto queue, auto mem, auto blocks, auto flags, size_t offset,
                                size_t bytes, auto waits, auto list, auto event, cl_int* code) {
    return map_object({"clEnqueueMapBuffer", mem, blocks, nullptr, {0, bytes}},
                      {queue, waits, list, event}, code, [&](cl_event* own, cl_int* result) {
                        return next.clEnqueueMapBuffer(queue, mem, blocks, flags, offset, bytes,
                                                       waits, list, own, result);
                      });
  };
  table.clEnqueueMapImage = [](auto queue, auto mem, auto blocks, auto flags, auto origin,
                               auto region, size_t* pitch, size_t* slice, auto waits, auto list,
                               auto event, cl_int* code) {
    return map_object(
        {"clEnqueueMapImage", mem, blocks, nullptr, image_layout(mem, region, 0, 0), 0, true},
        {queue, waits, list, event}, code, [&](cl_event* own, cl_int* result) {
          return next.clEnqueueMapImage(queue, mem, blocks, flags, origin, region, pitch, slice,
                                        waits, list, own, result);
        });
  };
  table.clEnqueueUnmapMemObject = [](auto queue, auto mem, auto mapped, auto... rest) {
    return unmap_object("clEnqueueUnmapMemObject", mem, mapped,
                        split_call(next.clEnqueueUnmapMemObject, queue, mem, mapped, rest...));
  };
  table.clEnqueueSVMMap = [](auto queue, auto blocks, auto flags, void* block, size_t bytes,
                             auto waits, auto list, auto event) {
    cl_int code = CL_SUCCESS;
    map_object({"clEnqueueSVMMap", nullptr, blocks, nullptr, {0, bytes}},
               {queue, waits, list, event}, &code, [&](cl_event* own, cl_int* result) {
                 *result =
                     next.clEnqueueSVMMap(queue, blocks, flags, block, bytes, waits, list, own);
                 return block;
               });
    return code;
  };
  table.clEnqueueSVMUnmap = [](auto queue, void* block, auto... rest) {
    return unmap_object("clEnqueueSVMUnmap", nullptr, block,
                        split_call(next.clEnqueueSVMUnmap, queue, block, rest...));
  };
}

void install_device_commands(cl_icd_dispatch& table) {
  table.clEnqueueNDRangeKernel = [](auto queue, auto kernel, auto... rest) {
    return launch_kernel(kernel, split_call(next.clEnqueueNDRangeKernel, queue, kernel, rest...));
  };
  table.clEnqueueTask = [](auto queue, auto kernel, auto... rest) {
    return launch_kernel(kernel, split_call(next.clEnqueueTask, queue, kernel, rest...));
  };
  table.clEnqueueNativeKernel = [](auto... all) {
    {
      const Lock lock(advice_mutex());
      leave_unwatched(all_addresses().hull());
    }
    return time_command({"clEnqueueNativeKernel"}, split_call(next.clEnqueueNativeKernel, all...));
  };
#define ZCOPY_TRACE(name) \
  table.name = [](auto... all) { return time_command({#name}, split_call(next.name, all...)); }
  ZCOPY_TRACE(clEnqueueCopyBuffer);
  ZCOPY_TRACE(clEnqueueCopyBufferRect);
  ZCOPY_TRACE(clEnqueueCopyBufferToImage);
  ZCOPY_TRACE(clEnqueueCopyImage);
  ZCOPY_TRACE(clEnqueueCopyImageToBuffer);
  ZCOPY_TRACE(clEnqueueFillBuffer);
  ZCOPY_TRACE(clEnqueueFillImage);
  ZCOPY_TRACE(clEnqueueMigrateMemObjects);
  ZCOPY_TRACE(clEnqueueSVMMemFill);
  ZCOPY_TRACE(clEnqueueSVMMigrateMem);
#undef ZCOPY_TRACE
}

}  // namespace

void install(cl_icd_dispatch& table) {
  pthread_atfork([] { advice_mutex().lock(); }, [] { advice_mutex().unlock(); },
                 [] {
                   clear_ledger();
                   forget_commands();
                   forget_downloads();
                   advice_mutex().unlock();
                 });
  install_timing(table);
  install_creation(table);
  install_copies(table);
  install_maps(table);
  install_device_commands(table);
  const Lock lock(advice_mutex());
  write_ledger(/*at_once=*/true);
}

void finish() {
  const Lock lock(advice_mutex());
  judge_downloads(all_addresses().hull());
  write_ledger(/*at_once=*/true);
}

}  // namespace zcopy::advise
