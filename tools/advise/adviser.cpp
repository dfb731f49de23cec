// Gives the bytes that each of a program's commands moves to the account of its call site.
#include "advise/adviser.hpp"

#include <pthread.h>

#include <algorithm>
#include <set>

#include "advise/readers.hpp"
#include "advise/timing.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostRemembered = 1 << 16;

struct History {
  Account* wrap = nullptr;
  Span host{};
  std::map<void*, Account*> maps;
  std::set<size_t> uploaded_places;
};

auto& initial_contents = *new std::set<std::pair<Account*, size_t>>;

// Needs advice_mutex.
History& history_of(Memory& memory) {
  if (!memory.kept.has_value()) {
    const History* parent = memory.parent ? &history_of(*memory.parent) : nullptr;
    memory.kept = parent != nullptr ? History{parent->wrap, parent->host, {}, {}} : History();
  }
  return std::any_cast<History&>(memory.kept);
}

Account& account_here(const char* transfer, const Command& command, const Side& device) {
  return account_of(
      {transfer, command.name, Stack::here(),
       info<cl_device_id>(next.clGetCommandQueueInfo, command.at.queue, CL_QUEUE_DEVICE),
       device.memory && device.memory->image});
}

// Reading or writing a wrapped object at its own pointer is another way to map it.
Account* wrap_under(const Side& device, const Side& host) {
  const Lock lock(advice_mutex());
  const History& history = history_of(*device.memory);
  return history.host.overlaps(host.spans.hull()) ? history.wrap : nullptr;
}

void compare_with_device(Account& account, const Command& command) {
  const Spans& source = command.from.spans;
  std::vector<char> held(source.hull().bytes());
  const size_t distance = address_of(held.data()) - source.hull().begin;
  if (command.read_back(distance) != CL_SUCCESS) return;
  const bool same = std::ranges::all_of(source, [&](Span span) {
    return std::memcmp(pointer_to(span.begin + distance), pointer_to(span.begin), span.bytes()) ==
           0;
  });
  const Lock lock(advice_mutex());
  account.tally.sampled_bytes += source.bytes();
  account.tally.wasted_bytes += same ? source.bytes() : 0;
}

cl_int upload(const Command& command) {
  const size_t bytes = command.from.spans.bytes();
  if (Account* wrap = wrap_under(command.to, command.from))
    return time_command({command.name, bytes, wrap}, command);
  Account& account = account_here("upload", command, command.to);
  const size_t place =
      mixed(mixed(command.to.spans.hull().begin, command.to.spans.hull().end), bytes);
  bool compares = false;
  {
    const Lock lock(advice_mutex());
    count_as_read(command.from.spans.hull());
    leave_unwatched(command.from.spans.hull());
    if (history_of(*command.to.memory).uploaded_places.contains(place)) {
      account.tally.repeated_bytes += bytes;
      compares = account.takes_sample();
    }
  }
  if (compares && reach_turn(command.at)) compare_with_device(account, command);
  const cl_int code = time_command({command.name, bytes, &account}, command);
  const Lock lock(advice_mutex());
  std::set<size_t>& places = history_of(*command.to.memory).uploaded_places;
  if (code == CL_SUCCESS && places.size() < kMostRemembered) places.insert(place);
  return code;
}

cl_int download(const Command& command) {
  const Spans& target = command.to.spans;
  Timed timed{command.name, target.bytes(), wrap_under(command.from, command.to)};
  if (timed.account == nullptr) {
    timed.account = &account_here("download", command, command.from);
    // The bytes between rows are not this download's.
    if (target.count() == 1) timed.download = target.hull();
    const Lock lock(advice_mutex());
    judge_downloads(timed.download);
  }
  return time_command(timed, command);
}

cl_int copy(const Command& command) {
  const Side &from = command.from, &to = command.to;
  if (!from.spans.empty() && !to.spans.empty() && !from.memory != !to.memory)
    return to.memory ? upload(command) : download(command);
  return time_command({command.name, to.spans.bytes()}, command);
}

cl_int map(const Command& command) {
  const auto& memory = command.from.memory;
  Timed timed{command.name, command.from.spans.bytes()};
  std::unique_lock lock(advice_mutex());
  if (memory) timed.account = history_of(*memory).wrap;
  lock.unlock();
  if (timed.account == nullptr) timed.account = &account_here("map", command, command.from);
  const cl_int code = time_command(timed, command);
  lock.lock();
  if (code == CL_SUCCESS && memory)
    history_of(*memory).maps[command.mapping->pointer] = timed.account;
  return code;
}

// An unmap's time goes to its map.
cl_int unmap(const Command& command) {
  Timed timed{command.name};
  if (const auto& memory = command.from.memory) {
    const Lock lock(advice_mutex());
    if (const auto map = history_of(*memory).maps.extract(command.mapping->pointer))
      timed.account = map.mapped();
  }
  return time_command(timed, command);
}

cl_int launch(const Command& command) {
  const cl_int code = time_command(
      {is_tracing() ? text_info(next.clGetKernelInfo, command.kernel, CL_KERNEL_FUNCTION_NAME)
                    : ""},
      command);
  const Lock lock(advice_mutex());
  if (code == CL_SUCCESS) count_launch();
  return code;
}

// For an object that was made from host memory. Needs advice_mutex.
void count_contents(Memory& memory, Account& account) {
  const bool wraps = (memory.flags & CL_MEM_USE_HOST_PTR) != 0;
  const Spans source(address_of(memory.host), memory.bytes);
  if (wraps) memory.kept = History{&account, source.hull(), {}, {}};
  count_as_read(source.hull());
  Tally& tally = account.tally;
  ++tally.count;
  tally.bytes += memory.bytes;
  // An image's size may count padding that the host's memory lacks, and an object that kernels
  // write cannot stand in for a new one.
  if (wraps || memory.image || (memory.flags & CL_MEM_READ_ONLY) == 0 ||
      initial_contents.size() == kMostRemembered)
    return;
  tally.repeated_bytes += memory.bytes;
  tally.sampled_bytes += memory.bytes;
  if (!initial_contents.emplace(&account, hash_of(source)).second)
    tally.wasted_bytes += memory.bytes;
}

class Adviser : public Tool {
 public:
  cl_int run(const Command& command) override {
    switch (command.type) {
      case Command::Type::kCopy:
        return copy(command);
      case Command::Type::kMap:
        return map(command);
      case Command::Type::kUnmap:
        return unmap(command);
      case Command::Type::kLaunch:
        return launch(command);
      case Command::Type::kMarker:
      case Command::Type::kBarrier:
        return command.submit(command.at.event);
      case Command::Type::kHostCode: {
        const Lock lock(advice_mutex());
        leave_unwatched(all_addresses().hull());
        break;
      }
      default:
        break;
    }
    return time_command({command.name}, command);
  }

  void create(const char* call, const std::shared_ptr<Memory>& memory,
              const std::function<bool()>& make) override {
    const bool wraps = (memory->flags & CL_MEM_USE_HOST_PTR) != 0;
    Timed timed{call};
    if (memory->host != nullptr) {
      const std::vector<cl_device_id> devices = devices_of(memory->context);
      timed.account = &account_of({wraps ? "wrap" : "upload", call, Stack::here(),
                                   devices.empty() ? nullptr : devices[0],
                                   memory->type == std::string_view("image"),
                                   wraps ? address_of(memory->host) % page_size() : 0});
    }
    bool is_made = false;
    time_call(timed, [&] { is_made = make(); });
    if (!is_made || memory->parent) return;
    const Lock lock(advice_mutex());
    count_object();
    if (timed.account != nullptr) count_contents(*memory, *timed.account);
  }

  void finish() override {
    const Lock lock(advice_mutex());
    judge_downloads(all_addresses().hull());
    write_ledger(/*at_once=*/true);
  }
};

}  // namespace

Tool* install(cl_icd_dispatch& table) {
  pthread_atfork([] { advice_mutex().lock(); }, [] { advice_mutex().unlock(); },
                 [] {
                   clear_ledger();
                   forget_commands();
                   forget_downloads();
                   advice_mutex().unlock();
                 });
  install_timing(table);
  const Lock lock(advice_mutex());
  write_ledger(/*at_once=*/true);
  return new Adviser;
}

}  // namespace zcopy::advise
