#include "driver/quirks.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "driver/device.hpp"

namespace zcopy::core {
namespace {

bool is_pocl(const Device& device) { return device.platform_name == "Portable Computing Language"; }
bool is_nvidia(const Device& device) { return device.platform_name == "NVIDIA CUDA"; }
bool is_rusticl(const Device& device) { return device.platform_name == "rusticl"; }
bool is_intel_gpu(const Device& device) {
  return device.platform_name.starts_with("Intel(R) OpenCL") && !device.is_cpu;
}
bool is_intel_cpu(const Device& device) {
  return device.platform_name == "Intel(R) OpenCL" && device.is_cpu;
}

constexpr std::array kTable{
    QuirkEntry{"free-self-copy", [](const Device& d) { return is_pocl(d) && d.is_cpu; },
               "a read or write command from a buffer's first byte to that very byte touches no "
               "memory, so in place zcopy uses those commands, which are cheaper than maps"},
    QuirkEntry{"lazy-allocation", [](const Device& d) { return is_pocl(d) && d.is_cpu; },
               "the driver allocates a buffer at its first use and aborts if it cannot, so zcopy "
               "asks for CL_MEM_ALLOC_HOST_PTR, which gives the same memory at once"},
    QuirkEntry{"sub-buffer-race",
               [](const Device& d) { return is_pocl(d) && d.major_version >= 7; },
               "the driver can crash if its own thread destroys a sub-buffer while the parent is "
               "in use, so zcopy releases one only when no command holds it"},
    QuirkEntry{
        "nested-sub-buffers", is_nvidia,
        "the driver can crash once a sub-buffer that overlaps another is destroyed, so zcopy "
        "keeps those until their parent's work has ended, and releases the newest first"},
    QuirkEntry{"early-map-events", [](const Device& d) { return !d.is_cpu; },
               "on NVIDIA, a map with nothing to move completes while earlier kernels still run, "
               "so on every GPU zcopy waits for a marker after it"},
    QuirkEntry{"greedy-finish", [](const Device& d) { return d.is_cpu; },
               "clFinish may also wait for what other threads enqueue meanwhile, so on a queue "
               "that several threads may use zcopy waits for an event"},
    QuirkEntry{
        "miscounted-maps", is_intel_cpu,
        "a buffer that is mapped while two of its unmaps are enqueued is never destroyed, so "
        "if its maps may have overlapped, its release waits for zcopy's queues alone"},
    QuirkEntry{
        "maps-count-once", [](const Device& d) { return is_nvidia(d) || is_intel_cpu(d); },
        "two maps that return one address may take a single unmap, so zcopy leaves it to the last"},
    QuirkEntry{
        "eager-writes", [](const Device& d) { return !d.is_cpu; },
        "a write command may copy ordinary memory as it is enqueued, as on NVIDIA, so on every "
        "GPU zcopy waits for a download before it stages the same bytes again"},
    QuirkEntry{
        "pins-by-address", is_nvidia,
        "a command on ordinary memory fails if a buffer over some of that memory goes before "
        "it ends, or if its rows reach out of such a buffer, so that buffer's release waits for "
        "copies of the memory, and such rows go one by one"},
    QuirkEntry{"blocking-release", is_intel_gpu,
               "the release of wrapped memory waits for the GPU, so where zcopy must not block it "
               "releases the cl_mem on another thread, after its work"},
    QuirkEntry{"touching-maps", is_intel_gpu,
               "a write map that ends where another map starts is refused, so in place zcopy maps "
               "one byte less, and moves copied memory by commands"},
    QuirkEntry{"stale-map-records", is_rusticl,
               "a write map of copied memory is taken for a read map at that address whose unmap "
               "has not run, and loses its writes, so zcopy moves such memory by commands"},
    QuirkEntry{"late-map-records", is_rusticl,
               "an unmap may be refused until its map has run, and zcopy then waits for the queue"},
    QuirkEntry{"cuda-host-memory", is_nvidia,
               "the driver copies all wrapped memory but can import CUDA's, so zcopy_host_allocate "
               "takes large blocks from CUDA"},
    QuirkEntry{"slow-wraps", [](const Device&) { return true; },
               "wrapping and releasing memory takes longer than copying 128 KiB, as measured on "
               "CPUs, so zcopy copies small arrays whose name is rebound in every step"},
    QuirkEntry{
        "early-finish", [](const Device& d) { return is_rusticl(d) && d.major_version < 25; },
        "clFinish and blocking commands may not wait for commands that have been flushed, so zcopy "
        "waits for a marker"},
    QuirkEntry{"images-ignore-offsets", is_rusticl,
               "an image of a sub-buffer may start at its parent's first byte, so zcopy copies an "
               "image that starts later"},
    QuirkEntry{"callback-deadlock", is_nvidia,
               "the driver can hang if an event's callback, a read into ordinary memory and a free "
               "coincide, so zcopy sets no callback on an event and polls it instead"},
    QuirkEntry{"fatal-user-events",
               [](const Device& d) { return is_pocl(d) && d.major_version < 7; },
               "the driver may abort if a user event fails while commands wait for it, so zcopy's "
               "commands wait for a proxy that always completes, and zcopy reports the failure"},
    QuirkEntry{"pending-maps", is_nvidia,
               "a map can lose bytes that a command has yet to write through an earlier map and "
               "unmap, so zcopy waits for such a copy before it maps the buffer again"},
    QuirkEntry{"silent-finish", is_rusticl,
               "clFinish succeeds although commands have failed, as after a reset of the GPU, so "
               "zcopy waits for a marker, which tells"},
    QuirkEntry{"shared-kernel-state",
               [](const Device& d) { return is_rusticl(d) && d.is_cpu && d.major_version >= 26; },
               "a kernel that runs on two queues at once corrupts memory, so a ring's steps run "
               "one after another, and the pipeline has one stream"}};

void apply(std::bitset<32>& quirks, const char* switches, const char* source) {
  std::string text = switches != nullptr ? switches : "";
  if (text.empty()) return;
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::string name = word.substr(word[0] == '+' || word[0] == '-' ? 1 : 0);
    const auto found = std::ranges::find(kTable, name, &QuirkEntry::name);
    if (found == kTable.end()) {
      std::string names;
      for (const QuirkEntry& entry : kTable) names += concat(" ", entry.name);
      fail(ZCOPY_ERROR_INVALID_ARGUMENT, source, " names the unknown quirk '", name,
           "'; put + or - before any of these:", names);
    }
    quirks[found - kTable.begin()] = word[0] != '-';
  }
}

}  // namespace

std::span<const QuirkEntry> quirk_table() { return kTable; }

std::bitset<32> quirks_of(const Device& device, const char* switches) {
  std::bitset<32> quirks;
  for (size_t i = 0; i < kTable.size(); ++i) quirks[i] = kTable[i].applies(device);
  apply(quirks, std::getenv("ZCOPY_QUIRKS"), "ZCOPY_QUIRKS");
  apply(quirks, switches, "the option quirks");
  return quirks;
}

}  // namespace zcopy::core
