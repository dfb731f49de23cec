#include "advise/accounts.hpp"

#include <dlfcn.h>

#include <map>
#include <unordered_map>

#include "watch/spans.hpp"

namespace zcopy::advise {
namespace {

constexpr cl_uint kNvidia = 0x10de;

using Caller = std::pair<Site, Stack>;
struct CallerHash {
  size_t operator()(const Caller& caller) const { return caller.second.hash(); }
};

auto& devices_by_id = *new std::map<cl_device_id, Device*>;
auto& accounts_by_caller = *new std::unordered_map<Caller, Account*, CallerHash>;
// Stacks that differ only in frames that no report shows are one site.
auto& accounts_by_text = *new std::map<std::string, Account*>;

// Under cl_khr_icd, a handle starts with the address of its driver's table of functions.
std::string driver_of(cl_device_id id) {
  if (text_info(next.clGetPlatformInfo,
                info<cl_platform_id>(next.clGetDeviceInfo, id, CL_DEVICE_PLATFORM),
                CL_PLATFORM_EXTENSIONS)
          .find("cl_khr_icd") == std::string::npos)
    return "";
  const cl_icd_dispatch* table = *reinterpret_cast<cl_icd_dispatch**>(id);
  Dl_info library;
  return dladdr(reinterpret_cast<void*>(table->clFinish), &library) != 0 ? library.dli_fname : "";
}

Gauge home_of(cl_device_id id) {
  if ((info<cl_device_type>(next.clGetDeviceInfo, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0)
    return kInHost;
  return info<cl_bool>(next.clGetDeviceInfo, id, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE
             ? kInShared
             : kInDevice;
}

tools::Json describe(const Site& site, const Stack& stack) {
  tools::Json description{{"command", site.command},
                          {"transfer", site.transfer},
                          {"device", site.device->number},
                          {"image", site.is_image},
                          {"host_allocated", site.is_host_allocated},
                          {"alignment", site.alignment},
                          {"where", tools::Json::array()},
                          {"location", nullptr}};
  for (const Frame& frame : stack.frames()) {
    description["where"].push_back(frame.text);
    if (description["location"].is_null() && !frame.file.empty())
      description["location"] = {{"file", frame.file}, {"line", frame.line}};
  }
  return description;
}

}  // namespace

Device& device_of(cl_device_id id) {
  {
    const Lock lock(advice_mutex);
    if (const auto found = devices_by_id.find(id); found != devices_by_id.end())
      return *found->second;
  }
  Device device{0, text_info(next.clGetDeviceInfo, id, CL_DEVICE_NAME), driver_of(id), home_of(id),
                info<cl_uint>(next.clGetDeviceInfo, id, CL_DEVICE_VENDOR_ID) == kNvidia};
  const Lock lock(advice_mutex);
  device.number = devices.size();
  Device*& known = devices_by_id[id];
  if (known == nullptr) known = &devices.emplace_back(std::move(device));
  return *known;
}

Account& account_here(const Site& site) {
  const Caller caller{site, Stack::here()};
  {
    const Lock lock(advice_mutex);
    if (const auto found = accounts_by_caller.find(caller); found != accounts_by_caller.end())
      return *found->second;
  }
  const Lock symbols_lock(symbols_mutex);
  tools::Json description = describe(site, caller.second);
  const Lock lock(advice_mutex);
  Account*& account = accounts_by_text[tools::json_text(description, -1)];
  if (account == nullptr)
    account = &accounts.emplace_back(Account{std::move(description), {accounts.size()}});
  accounts_by_caller[caller] = account;
  return *account;
}

}  // namespace zcopy::advise
