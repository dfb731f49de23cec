// Each import of a file has addresses of its own, and may have its own version of the bytes on a
// device. These are the rules that keep several of them from disagreeing.
#pragma once

#include "storage/storage.hpp"

namespace zcopy::core {

// The open imports of a file, as one more of them sees them. For other memory there are none.
class OtherImports {
 public:
  explicit OtherImports(Storage& storage);
  // For one that is about to be made.
  explicit OtherImports(const Request& request);

  bool empty() const { return others_.empty(); }

  // Those that could disagree with it if it had that choice: they have some of its bytes, one of
  // the two has its own version of them, and one may be written.
  std::vector<Claimant> rivals(const Choice& choice, bool host_writes = false) const;
  // Throws if one of those is the device's.
  void require_no_active_rival(const Choice& choice, bool host_writes = false) const;

  // Orders the queue after their runs in flight. Returns whether there were any.
  bool order_before(const Queue& queue) const;

 private:
  void find(const Space& file);

  const Request& request_;
  Storage* self_ = nullptr;
  std::vector<Claimant> others_;
};

// For any use of an import outside a run. The queue then counts as work on the storage, so that its
// maps wait too.
void follow_other_imports(Storage& storage, const Queue& queue);

}  // namespace zcopy::core
