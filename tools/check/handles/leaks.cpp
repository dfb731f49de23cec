#include "check/handles/leaks.hpp"

#include <pthread.h>

#include <unordered_map>

#include "check/state.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

// Programs keep caches and singletons to their end. This many from one place is a loop that leaks.
constexpr size_t kRepeatedLeaks = 1000;

struct Held {
  const char* type;
  Stack created;
  size_t references = 1;
};

auto& held_mutex = *new Mutex;
auto& held_handles = *new std::unordered_map<void*, Held>;

template <auto Function>
void hook_retain(cl_icd_dispatch& table) {
  table.*Function = [](auto handle) {
    const cl_int code = (next.*Function)(handle);
    if (code == CL_SUCCESS) count_retained(handle);
    return code;
  };
}

template <auto Function>
void hook_release(cl_icd_dispatch& table) {
  table.*Function = [](auto handle) {
    count_released(handle);
    return (next.*Function)(handle);
  };
}

}  // namespace

void count_made(void* handle, const char* type, const Stack& where) {
  const Lock lock(held_mutex);
  if (handle != nullptr) held_handles[handle] = {type, where};
}

void count_retained(void* handle) {
  const Lock lock(held_mutex);
  if (const auto found = held_handles.find(handle); found != held_handles.end())
    ++found->second.references;
}

bool count_released(void* handle) {
  const Lock lock(held_mutex);
  const auto found = held_handles.find(handle);
  if (found == held_handles.end() || --found->second.references > 0) return false;
  held_handles.erase(found);
  return true;
}

void install_leak_hooks(cl_icd_dispatch& table) {
  using Table = cl_icd_dispatch;
  pthread_atfork([] { held_mutex.lock(); }, [] { held_mutex.unlock(); },
                 [] {
                   held_handles.clear();
                   held_mutex.unlock();
                 });
  table.clCreateContext = [](auto... all) { return made(next.clCreateContext(all...), "context"); };
  table.clCreateContextFromType = [](auto... all) {
    return made(next.clCreateContextFromType(all...), "context");
  };
  table.clCreateSampler = [](auto... all) { return made(next.clCreateSampler(all...), "sampler"); };
  table.clCreateSamplerWithProperties = [](auto... all) {
    return made(next.clCreateSamplerWithProperties(all...), "sampler");
  };
  hook_retain<&Table::clRetainContext>(table);
  hook_retain<&Table::clRetainSampler>(table);
  hook_retain<&Table::clRetainCommandQueue>(table);
  hook_retain<&Table::clRetainEvent>(table);
  hook_retain<&Table::clRetainProgram>(table);
  hook_retain<&Table::clRetainKernel>(table);
  hook_release<&Table::clReleaseContext>(table);
  hook_release<&Table::clReleaseSampler>(table);
}

void report_leaks() {
  struct Pile {
    std::shared_ptr<const Subject> first;
    size_t count = 0;
  };
  std::map<std::pair<std::string_view, Stack>, Pile> piles;
  for (const auto& object : state().objects) {
    Pile& pile = piles[{object->subject->type, object->subject->created}];
    if (pile.count++ == 0 || object->subject->bytes > pile.first->bytes)
      pile.first = object->subject;
  }
  const Lock lock(held_mutex);
  for (const auto& [handle, held] : held_handles) {
    Pile& pile = piles[{held.type, held.created}];
    if (pile.count++ == 0)
      pile.first.reset(new Subject{.type = held.type, .created = held.created});
  }
  for (const auto& [place, pile] : piles) {
    const bool is_repeated = pile.count >= kRepeatedLeaks;
    report(is_repeated ? Kind::kRepeatedLeak : Kind::kLeaked, *pile.first, {},
           is_repeated ? "one place made many objects that were never released"
                       : "it was never released",
           {}, pile.count);
  }
}

}  // namespace zcopy::checker
