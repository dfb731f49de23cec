#include "buffer/refusals.hpp"

#include "storage/commands.hpp"
#include "storage/imports.hpp"
#include "storage/mapping.hpp"
#include "storage/overlap.hpp"
#include "storage/runs.hpp"

namespace zcopy::core {
namespace {

void require_no_rival(const Buffer& buffer) {
  OtherImports(buffer.storage()).require_no_active_rival(buffer.allocation().choice);
}

void require_copyable(const Buffer& buffer, bool is_target) {
  if (is_target) require_writable(buffer.storage(), Layout::of(buffer.view().range));
  if (takes_commands(buffer.storage(), is_target)) return;
  require_mappable(buffer, nullptr, buffer.view().range, is_target ? ZCOPY_OVERWRITE : ZCOPY_READ);
}

void require_launchable(const Buffer& buffer, bool writing) {
  require_access(buffer, !writing, writing);
  if (lacks_run(buffer)) fail(ZCOPY_ERROR_NOT_IN_RUN, buffer.choice().reason);
  const Locked state = lock_for_step(buffer.storage());
  const Ownership& ownership = state->ownership;
  // Kernels may read beside maps that only read.
  if (writing ? ownership.maps > 0 : state->maps.any_writes())
    fail(ZCOPY_ERROR_MAPPED, "the buffer, its parent or a view is mapped; unmap it first");
  if (buffer.is_bound() && ownership.runs == 0) {
    fail(ZCOPY_ERROR_NOT_IN_RUN,
         "the buffer is bound, and so the host's between runs; launch inside a run, or call "
         "zcopy_buffer_unbind");
  }
  if (writing && ownership.runs > 0 && !ownership.run_writes) {
    fail(ZCOPY_ERROR_IN_RUN,
         "the run has the buffer only as an input; bind it with zcopy_set_inout_buffer");
  }
}

void require_runnable(const Buffer& buffer, bool writing) {
  require_access(buffer, !writing, writing);
  RunUse run{nullptr, {buffer.view().range}, {}};
  if (writing) run.outputs = run.inputs;
  check_begin(buffer.storage(), run);
  require_no_rival(buffer);
}

}  // namespace

void require_attached(const Buffer& buffer) {
  if (buffer.is_detached()) {
    fail(ZCOPY_ERROR_RELEASED,
         "this view's parent has been released or given a new backing; release the view and make a "
         "new one");
  }
}

void require_lasting(const Buffer& buffer) {
  require_attached(buffer);
  if (buffer.is_for_run()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the buffer lasts only for its run; to view it or bind it elsewhere, wrap the memory and "
         "bind that buffer");
  }
}

void require_access(const Buffer& buffer, bool reading, bool writing) {
  const zcopy_access access = buffer.allocation().device_access();
  const char* role = nullptr;
  if (reading && !reads(access)) role = "input";
  if (writing && !writes(access)) role = "output";
  if (role != nullptr) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "a buffer with device access '", zcopy_access_name(access),
         "' cannot be an ", role, "; make it with ZCOPY_READ_WRITE");
  }
}

void require_whole_rows(const Buffer& buffer, Range range) {
  if (buffer.allocation().widen(range) != range) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, range.bytes, " bytes at offset ", range.offset,
         " are not whole rows of the image; start at a multiple of the row pitch, and end after a "
         "row's last pixel");
  }
}

void require_mappable(const Buffer& buffer, const void* handle, Range range, zcopy_access access) {
  Storage& storage = buffer.storage();
  check_map(storage, handle, range, access);
  if (!storage.has_neighbours()) return;
  const Allocation& allocation = buffer.allocation();
  if (writes(access) && !allocation.addresses().empty())
    require_hosts({allocation.addresses().offset + range.offset, range.bytes}, true, &storage);
  OtherImports(storage).require_no_active_rival(allocation.choice, writes(access));
}

void require_allowed(const Buffer& buffer, zcopy_action action) {
  require_attached(buffer);
  switch (action) {
    case ZCOPY_ACTION_MAP_READ:
      return require_mappable(buffer, &buffer, buffer.view().range, ZCOPY_READ);
    case ZCOPY_ACTION_MAP_WRITE:
      return require_mappable(buffer, &buffer, buffer.view().range, ZCOPY_READ_WRITE);
    case ZCOPY_ACTION_UNMAP:
      return check_unmap(buffer.storage(), &buffer);
    case ZCOPY_ACTION_COPY_FROM:
    case ZCOPY_ACTION_COPY_TO:
      return require_copyable(buffer, action == ZCOPY_ACTION_COPY_TO);
    case ZCOPY_ACTION_KERNEL_READ:
    case ZCOPY_ACTION_KERNEL_WRITE:
      return require_launchable(buffer, action == ZCOPY_ACTION_KERNEL_WRITE);
    case ZCOPY_ACTION_BIND:
      require_lasting(buffer);
      if (!buffer.is_bound()) check_step(buffer.storage(), Step::kBind);
      return;
    case ZCOPY_ACTION_UNBIND:
      if (!buffer.is_bound()) return;
      check_step(buffer.storage(), Step::kUnbind);
      return require_no_rival(buffer);
    case ZCOPY_ACTION_RUN_READ:
    case ZCOPY_ACTION_RUN_WRITE:
      return require_runnable(buffer, action == ZCOPY_ACTION_RUN_WRITE);
    case ZCOPY_ACTION_MOVE:
      return check_step(buffer.storage(), Step::kMove);
  }
}

}  // namespace zcopy::core
