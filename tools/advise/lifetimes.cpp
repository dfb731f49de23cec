#include "advise/lifetimes.hpp"

#include "advise/gauges.hpp"
#include "advise/ledger.hpp"
#include "advise/measuring.hpp"
#include "advise/repacking.hpp"
#include "advise/tracing.hpp"
#include "advise/transfers.hpp"

namespace zcopy::advise {
namespace {

// The driver holds an object past its release, for its sub-buffers and for commands under way.
void end_with_driver(cl_mem mem, const std::shared_ptr<Object>& object) {
  const auto end = [](cl_mem, void* data) {
    const std::unique_ptr<std::shared_ptr<Object>> ended(
        static_cast<std::shared_ptr<Object>*>(data));
    const Lock lock(advice_mutex);
    end_object(**ended);
  };
  next.clSetMemObjectDestructorCallback(mem, end, new std::shared_ptr<Object>(object));
}

Site site_of(const char* call, const Memory& memory, Device& device) {
  Site site{call, "", &device, memory.image.has_value()};
  if ((memory.flags & CL_MEM_COPY_HOST_PTR) != 0) site.transfer = "upload";
  if ((memory.flags & CL_MEM_USE_HOST_PTR) != 0) {
    site.transfer = "wrap";
    site.alignment = alignment_of(address_of(memory.host) | page_size());
  }
  return site;
}

Object describe_object(const Memory& memory, Account& account, Device& device) {
  Object object{&account,   &device,      memory.context,
                memory.mem, memory.bytes, footprint(device, memory)};
  if ((memory.flags & CL_MEM_USE_HOST_PTR) != 0)
    object.wrapped = {address_of(memory.host), address_of(memory.host) + memory.bytes};
  object.is_host_allocated = memory.mem == nullptr || (memory.flags & CL_MEM_ALLOC_HOST_PTR) != 0;
  object.is_shared_with_host = memory.mem == nullptr || object.wrapped.bytes() > 0;
  return object;
}

}  // namespace

void create_memory(const char* call, const std::shared_ptr<Memory>& memory,
                   const std::function<bool()>& make) {
  const uint64_t start = now();
  if (!make()) return;
  const uint64_t took = now() - start;
  if (memory->parent) {
    const Lock lock(advice_mutex);
    if (Object* object = object_of(*memory).get()) ++object->handles;
    return;
  }
  const std::vector<cl_device_id> ids = devices_of(memory->context);
  if (memory->is_imported || ids.empty()) {
    const Lock lock(advice_mutex);
    totals.objects += is_measuring() ? 0 : 1;
    return;
  }
  Device& device = device_of(ids[0]);
  const Site site = site_of(call, *memory, device);
  Account& account = account_here(site);
  const auto object = std::make_shared<Object>(describe_object(*memory, account, device));
  if (memory->mem != nullptr) end_with_driver(memory->mem, object);
  const bool is_filled = site.transfer == std::string_view("upload");
  {
    const Lock lock(advice_mutex);
    memory->kept = object;
    if (is_measuring()) return add_object_later(object);
    add_object(*object);
    // The host, or a kernel that follows pointers, can use SVM and USM unseen.
    if (memory->mem == nullptr) use_object(*object, Use::kNeeds);
    if (!is_filled) account.tally.objects.nanoseconds += took;
    if (is_tracing()) {
      trace_call({start, took, memory->bytes, number_of_name(call), account.number(), 0,
                  is_filled ? Activity::kTransfer : Activity::kOther});
    }
  }
  if (is_filled) count_contents(*memory, took);
  const Lock lock(advice_mutex);
  keep_log_fresh(start + took);
}

void destroy_memory(const Memory& memory) {
  const Lock lock(advice_mutex);
  const std::shared_ptr<Object>& object = object_of(memory);
  if (!object || object->handles == 0 || --object->handles > 0) return;
  if (count_repacking(*object)) object->account->tally.objects.repacked_bytes += object->bytes;
  release_object(*object);
  if (memory.mem == nullptr) end_object(*object);
}

}  // namespace zcopy::advise
