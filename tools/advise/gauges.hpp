// How much memory each call site holds, and the highest readings between two records.
#pragma once

#include "advise/accounts.hpp"
#include "watch/memory.hpp"

namespace zcopy::advise {

void hold(Account& account, Gauge gauge, uint64_t bytes);
void let_go(Account& account, Gauge gauge, uint64_t bytes);
// What all objects take now.
uint64_t object_bytes();

// Whether its objects take no memory before their first use. That is so for the host's pages, and
// was measured on NVIDIA's driver.
inline bool is_lazy(const Device& device) { return device.home == kInHost || device.is_nvidias; }
// What the object takes of the device's memory.
uint64_t footprint(const Device& device, const Memory& memory);

// It begins the next sample.
Sample take_sample(std::vector<Share>& shares);
void reset_highs();
void restart_gauges();

}  // namespace zcopy::advise
