// Shared virtual memory.
#include <algorithm>
#include <span>

#include "check/command.hpp"
#include "check/copying_drivers.hpp"
#include "check/layer.hpp"
#include "check/loans.hpp"
#include "check/svm.hpp"

namespace zcopy::checker {
namespace {

// Guarded by State::mutex.
auto& trappable_svm = *new std::set<std::shared_ptr<Object>>;
auto& trapped_svm = *new Spans;

bool is_coarse(const Object& object) {
  return (object.flags() & CL_MEM_SVM_FINE_GRAIN_BUFFER) == 0;
}

void* svm_allocate(cl_context context, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) {
  void* pointer = next.clSVMAlloc(context, flags, bytes, alignment);
  if (pointer == nullptr) return nullptr;
  const auto object = std::make_shared<Object>();
  object->subject.reset(new Subject{"SVM", bytes, flags, Stack::here(), nullptr});
  object->family = std::make_shared<Family>();
  object->family->is_foreign = (flags & CL_MEM_SVM_ATOMICS) != 0;
  object->svm = static_cast<char*>(pointer);
  const bool may_trap = is_coarse(*object) && can_trap(pointer) && has_only_cpus(context);
  count(Seen::kObject);
  const Lock lock(state().mutex);
  state().svm[address_of(pointer)] = object;
  if (is_coarse(*object)) object->family->set_unwritten(object->whole());
  if (may_trap) trappable_svm.insert(object);
  trap_unmapped_svm();
  return pointer;
}

// `past` is what surely ends before the memory is freed. Needs State::mutex.
void forget_svm(const void* pointer, const Clock& past, const Use& use) {
  const auto entry = state().svm.extract(address_of(pointer));
  if (!entry) return;
  const std::shared_ptr<Object>& object = entry.mapped();
  object->references = 0;
  trappable_svm.erase(object);
  free_svm_of_traps();
  for (const Access& access : object->family->accesses) {
    if (past.contains(access.ticket) || state().order.known().contains(access.ticket)) continue;
    return report(Kind::kFreedInUse, *object->subject, use,
                  "SVM was freed before the program had seen the end of a command that uses it",
                  access.use);
  }
}

void svm_free(cl_context context, void* pointer) {
  const Use use{"clSVMFree", Stack::here()};
  {
    const Lock lock(state().mutex);
    forget_svm(pointer, {}, use);
  }
  next.clSVMFree(context, pointer);
}

using FreeFunction = void (*)(cl_command_queue, cl_uint, void**, void*);

cl_int enqueue_svm_free(cl_command_queue queue, cl_uint count, void** pointers,
                        FreeFunction function, void* data, cl_uint waits, const cl_event* wait_list,
                        cl_event* event) {
  const auto [enqueue, submit] = split_call(next.clEnqueueSVMFree, queue, count, pointers, function,
                                            data, waits, wait_list, event);
  Command command("clEnqueueSVMFree", enqueue);
  {
    const Lock lock(state().mutex);
    // The program's function may free the memory, keep it, or do anything else.
    if (function != nullptr) expect_anything();
    for (void* pointer :
         std::span(pointers, pointers != nullptr && function == nullptr ? count : 0))
      forget_svm(pointer, command.may_wait() ? command.past() : all_addresses(), command.use());
  }
  return command.submit(CL_FALSE, submit);
}

// With no object if the bytes are the host's own. Needs State::mutex.
Part svm_part(const void* pointer, size_t bytes) {
  const auto object = state().find_svm(pointer);
  if (!object) return {};
  return {object, buffer_spans(*object, address_of(pointer) - address_of(object->svm), bytes)};
}

cl_int svm_copy(cl_command_queue queue, cl_bool blocking, void* target, const void* source,
                size_t bytes, cl_uint waits, const cl_event* wait_list, cl_event* event) {
  const auto [enqueue, submit] = split_call(next.clEnqueueSVMMemcpy, queue, blocking, target,
                                            source, bytes, waits, wait_list, event);
  Command command("clEnqueueSVMMemcpy", enqueue);
  if (target != nullptr && source != nullptr && bytes > 0) {
    const Lock lock(state().mutex);
    const Part from = svm_part(source, bytes), to = svm_part(target, bytes);
    if (from && to) {
      command.copies(from, to);
    } else if (from) {
      count(*from.object->subject, Flow::kRead, bytes);
      command.reads(from.object, from.spans);
      command.check_written(*from.object, from.spans);
      command.downloads_to(*from.object, {address_of(target), bytes}, blocking != CL_FALSE);
    } else if (to) {
      count(*to.object->subject, Flow::kWrite, bytes);
      command.uploads_from(*to.object, {address_of(source), bytes}, blocking != CL_FALSE);
      command.writes(to.object, to.spans);
    } else {
      expect_anything();
    }
  }
  return command.submit(blocking, submit);
}

cl_int svm_fill(cl_command_queue queue, void* target, const void* pattern, size_t pattern_bytes,
                size_t bytes, cl_uint waits, const cl_event* wait_list, cl_event* event) {
  const auto [enqueue, submit] = split_call(next.clEnqueueSVMMemFill, queue, target, pattern,
                                            pattern_bytes, bytes, waits, wait_list, event);
  Command command("clEnqueueSVMMemFill", enqueue);
  {
    const Lock lock(state().mutex);
    const Part to = svm_part(target, bytes);
    to ? command.writes(to.object, to.spans) : expect_anything();
  }
  return command.submit(CL_FALSE, submit);
}

cl_int svm_map(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void* pointer,
               size_t bytes, cl_uint waits, const cl_event* wait_list, cl_event* event) {
  const auto [enqueue, submit] = split_call(next.clEnqueueSVMMap, queue, blocking, flags, pointer,
                                            bytes, waits, wait_list, event);
  Command command("clEnqueueSVMMap", enqueue);
  std::unique_lock lock(state().mutex);
  const Part part = svm_part(pointer, bytes);
  const auto map = std::make_shared<Map>(
      Map{part.object.get(), pointer, part.spans, flags, command.use().where});
  if (part && is_coarse(*part.object)) {
    command.maps(*part.object, *map);
    part.object->family->maps.push_back(map);
  }
  lock.unlock();
  const cl_int code = command.submit(blocking, submit);
  lock.lock();
  if (part && code != CL_SUCCESS) part.object->family->maps.remove(map);
  return code;
}

cl_int svm_unmap(cl_command_queue queue, void* pointer, cl_uint waits, const cl_event* wait_list,
                 cl_event* event) {
  const auto [enqueue, submit] =
      split_call(next.clEnqueueSVMUnmap, queue, pointer, waits, wait_list, event);
  Command command("clEnqueueSVMUnmap", enqueue);
  {
    const Lock lock(state().mutex);
    if (const auto object = state().find_svm(pointer); object && is_coarse(*object))
      command.unmaps(*object, pointer);
  }
  return command.submit(CL_FALSE, submit);
}

}  // namespace

void trap_unmapped_svm() {
  if (trappable_svm.empty() || !state().order.is_idle()) return;
  for (const auto& object : trappable_svm) {
    const Spans addresses =
        (object->whole() - object->family->mapped()).shifted(address_of(object->svm));
    if (object->family->is_foreign || trapped_svm.covers(addresses) ||
        !state().samples(object->subject->created.hash()))
      continue;
    set_traps(addresses, {Kind::kUnmappedAccess,
                          object->subject,
                          {},
                          "the host used coarse-grained SVM that it had not mapped",
                          /*bans_writes=*/true});
    trapped_svm += addresses;
  }
}

void free_svm_of_traps() {
  if (!trapped_svm.empty()) clear_traps(std::exchange(trapped_svm, {}));
}

void install_svm_hooks(cl_icd_dispatch& table) {
  table.clSVMAlloc = svm_allocate;
  table.clSVMFree = svm_free;
  table.clEnqueueSVMFree = enqueue_svm_free;
  table.clEnqueueSVMMemcpy = svm_copy;
  table.clEnqueueSVMMemFill = svm_fill;
  table.clEnqueueSVMMap = svm_map;
  table.clEnqueueSVMUnmap = svm_unmap;
}

}  // namespace zcopy::checker
