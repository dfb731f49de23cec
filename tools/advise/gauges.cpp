#include "advise/gauges.hpp"

#include <algorithm>
#include <bit>

#include "watch/pages.hpp"

namespace zcopy::advise {
namespace {

constexpr size_t kMostShares = 64;

struct Reading {
  uint64_t bytes = 0;
  uint64_t high = 0;  // In this sample.
  // Listing the shares takes time, so that is put off until the reading falls from its high.
  bool is_at_high = true;
  std::vector<Share> shares_at_high{};
};

struct Readings {
  std::array<Reading, kGauges> gauges{};
  Residence before{};  // At the end of the last sample.
};
auto& readings = *new Readings;

void list_shares_if_at_high(Gauge gauge) {
  Reading& reading = readings.gauges.at(gauge);
  if (!std::exchange(reading.is_at_high, false)) return;
  std::vector<Share>& shares = reading.shares_at_high;
  shares.clear();
  if (reading.bytes == 0) return;
  for (const Account& account : accounts) {
    if (const uint64_t bytes = account.held.at(gauge))
      shares.push_back({gauge, account.number(), bytes});
  }
  if (shares.size() <= kMostShares) return;
  std::ranges::nth_element(shares, shares.begin() + kMostShares, std::greater(), &Share::bytes);
  shares.resize(kMostShares);
}

}  // namespace

void hold(Account& account, Gauge gauge, uint64_t bytes) {
  account.held.at(gauge) += bytes;
  Reading& reading = readings.gauges.at(gauge);
  reading.bytes += bytes;
  if (reading.bytes <= reading.high) return;
  reading.high = reading.bytes;
  reading.is_at_high = true;
}

void let_go(Account& account, Gauge gauge, uint64_t bytes) {
  // Copies are not held if frees go unseen, nor by the child of a fork.
  bytes = std::min(bytes, account.held.at(gauge));
  if (bytes == 0) return;
  list_shares_if_at_high(gauge);
  account.held.at(gauge) -= bytes;
  readings.gauges.at(gauge).bytes -= bytes;
}

uint64_t object_bytes() {
  const auto& gauges = readings.gauges;
  return gauges[kInHost].bytes + gauges[kInShared].bytes + gauges[kInDevice].bytes;
}

// NVIDIA's driver was measured to take blocks of 2 MiB, which only objects that fit twice share,
// and to lay an image out in tiles of 64 bytes by up to 128 rows.
uint64_t footprint(const Device& device, const Memory& memory) {
  constexpr uint64_t kBlock = 2 << 20;
  uint64_t bytes = memory.bytes;
  if (!device.is_nvidias || device.home != kInDevice || bytes == 0) return bytes;
  const auto round_up = [](uint64_t count, uint64_t unit) {
    return (count + unit - 1) / unit * unit;
  };
  if (const auto& image = memory.image) {
    const auto [width, height, depth] = image->size;
    const uint64_t tile_rows = std::clamp<uint64_t>(std::bit_ceil(height), 8, 128);
    bytes = round_up(width * image->pixel_bytes, 64) * round_up(height, tile_rows) * depth;
  }
  return bytes > kBlock ? round_up(bytes, kBlock) : kBlock / (kBlock / bytes);
}

Sample take_sample(std::vector<Share>& shares) {
  const Residence after = read_residence();
  const Residence before = std::exchange(readings.before, after);
  Sample sample{now(), after.bytes, after.file_bytes};
  // The process passed its earlier peak between the two readings, perhaps in no OpenCL call.
  if (after.peak_bytes > before.peak_bytes && after.peak_bytes > after.bytes) {
    sample.resident_bytes = after.peak_bytes;
    sample.file_bytes = std::max(before.file_bytes, after.file_bytes);
  }
  for (const Gauge gauge : {kInHost, kInShared, kInDevice, kTwice}) {
    list_shares_if_at_high(gauge);
    const Reading& reading = readings.gauges.at(gauge);
    shares.insert(shares.end(), reading.shares_at_high.begin(), reading.shares_at_high.end());
    sample.bytes.at(gauge) = reading.high;
  }
  reset_highs();
  return sample;
}

void reset_highs() {
  for (Reading& reading : readings.gauges) {
    reading.high = reading.bytes;
    reading.is_at_high = true;
  }
}

void restart_gauges() { readings = {}; }

}  // namespace zcopy::advise
