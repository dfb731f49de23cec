// The private device copy of one host-pointer object, and what the host may see of it.
//
// There are three copies of the bytes. The host's is the program's. The driver works on the
// device's. The shadow is what the host's should be: where the host's differs from it the host has
// written, and where the device's differs the host's is stale. Offsets count from the first byte.
#pragma once

#include <optional>

#include "check/traps.hpp"

namespace zcopy::checker {

class Mirror {
 public:
  // With no `host`, it allocates the host's copy too. `contents` may be null.
  Mirror(char* host, const char* contents, Spans extent, size_t capacity);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  char* host() const { return host_; }
  char* device() const { return block_ + page_size(); }
  const Spans& extent() const { return extent_; }
  Spans addresses(const Spans& offsets) const { return offsets.shifted(address_of(host_)); }
  Spans offsets(const Spans& addresses) const;

  // The first of these bytes that the host has changed.
  std::optional<size_t> first_host_write(const Spans& offsets) const;
  std::optional<size_t> device_hash() const;

  void device_will_write(Hazard staleness);
  void device_will_change(const Spans& offsets) { changed_ += offsets; }
  // The bytes are about to cross between host and device, in either direction.
  void begin_transfer(const Spans& offsets);
  // The host's bytes are now the truth.
  void settle(const Spans& offsets);
  // Makes the bytes visibly wrong. Like reveal, it writes only private memory.
  void discard(const Spans& offsets);

  // Makes the stale bytes among `offsets` visibly wrong, and traps reads of them.
  Spans unexamined() const { return extent_ - transferred_ - stale_; }
  void reveal(const Spans& offsets);
  bool differs_on_device() const;
  // Whether a kernel has written just outside the device's copy, since this was last asked.
  bool was_overrun();
  // Traps reads of a host's copy that the mirror allocated, until the next transfer.
  void trap_host(const Hazard& hazard) const;

  // The host's memory may be freed or shared from now on, so it is left alone.
  void stop_watching();
  bool watched() const { return watched_; }

  // If not, the driver may keep the bytes elsewhere, and only rehearsals tell what has changed.
  bool shows_device = false;
  bool ever_written = false;   // By the device.
  bool results_taken = false;  // Since the device last wrote.
  size_t writes_in_flight = 0;
  Hazard staleness;

 private:
  Spans guards() const;
  const Spans& private_offsets();
  Spans poison_stale(const Spans& offsets);
  char* shadow() const { return device() + capacity_ + page_size(); }

  size_t bytes_;
  size_t capacity_;
  size_t block_bytes_;
  char* block_;
  char* host_;
  Spans extent_;
  std::optional<Spans> private_offsets_;  // Found when first needed, as that is slow.
  bool watched_ = true;
  bool may_trap_;
  Spans transferred_;  // Since the device last wrote.
  Spans stale_;
  Spans changed_;  // By rehearsed launches, since those bytes were last transferred.
};

}  // namespace zcopy::checker
