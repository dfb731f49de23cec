#include "advise/repacking.hpp"

#include "advise/host_copies.hpp"

namespace zcopy::advise {
namespace {

// An object that is kept for long was needed only until its kernel had run, at 1 GB/s or faster.
constexpr uint64_t kMostNanosecondsForByte = 1;

}  // namespace

void note_file_upload(Object& object, Account& account, uint64_t bytes, uint64_t time) {
  if (!object.staging) object.staging = {&account, time};
  object.staging->bytes += bytes;
}

void note_launch(Object& object, const Kernel& kernel) {
  if (object.staging->launched_at != 0) return object.staging.reset();
  object.staging->launched_at = now();
  std::shared_ptr<Object> largest;
  for (const Kernel::Argument& argument : kernel.arguments) {
    const std::shared_ptr<Object>& other = argument.object;
    if (other && other.get() != &object && (!largest || other->bytes > largest->bytes))
      largest = other;
  }
  object.staging->heir = largest;
}

bool count_repacking(Object& object) {
  if (!object.staging || object.staging->launched_at == 0) return false;
  const Object::Staging staging = *std::exchange(object.staging, std::nullopt);
  const std::shared_ptr<Object> heir = staging.heir.lock();
  if (!heir || heir->stage != Object::Stage::kUsed || heir->is_fetched) return false;
  // A result that is much smaller is a product with the weight, and no other form of it.
  if (heir->bytes < staging.bytes / 4) return false;
  const uint64_t end =
      std::min(now(), staging.launched_at + staging.bytes * kMostNanosecondsForByte);
  TransferTally& tally = staging.filled_by->tally.transfers;
  tally.repacked_bytes += staging.bytes;
  tally.repacking_nanoseconds += end - staging.filled_at;
  heir->inherited_bytes[staging.filled_by] += staging.bytes;
  pass_copies_on(object, *heir);
  return true;
}

void disinherit(Object* object) {
  if (object == nullptr) return;
  object->is_fetched = true;
  for (const auto& [account, bytes] : std::exchange(object->inherited_bytes, {}))
    account->tally.transfers.repacked_bytes -= bytes;
}

}  // namespace zcopy::advise
