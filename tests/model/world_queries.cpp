// The check, after each step, that zcopy's queries agree with the oracle.
#include "model/world.hpp"

namespace zcopy::model {

void World::check_queries() {
  for (const Handle* handle : slots_) {
    if (handle == nullptr || handle->buffer == nullptr) continue;
    zcopy_ownership seen = ZCOPY_OWNERSHIP_INIT;
    check(zcopy_query_ownership(handle->buffer, &seen));
    const bool attached = handle->attached();
    const size_t maps = attached ? regions_of(handle->object()).size() : 0;
    const size_t runs = attached ? runs_of(handle->object()).size() : 0;
    const bool bound = attached && handle->root->bound;
    const zcopy_owner owner = !attached                          ? ZCOPY_OWNER_NONE
                              : maps > 0 || (bound && runs == 0) ? ZCOPY_OWNER_HOST
                                                                 : ZCOPY_OWNER_DEVICE;
    if (seen.owner != owner || (seen.is_bound != 0) != bound || seen.open_maps != maps ||
        seen.open_runs != runs) {
      refuse(name_of(*handle), " has owner, bound, maps and runs of ", seen.owner, " ",
             seen.is_bound, " ", seen.open_maps, " ", seen.open_runs, " instead of ", owner, " ",
             bound, " ", maps, " ", runs);
    }
    if (attached && zcopy_buffer_size(handle->buffer) != handle->span.bytes)
      refuse(name_of(*handle), " has a size of ", zcopy_buffer_size(handle->buffer));

    const void* fixed = handle->root->fixed_address;
    if (fixed != nullptr && handle->parent == nullptr &&
        zcopy_buffer_host_pointer(handle->buffer) != fixed)
      refuse(name_of(*handle), " has left its fixed address");

    const auto expect = [&](zcopy_action action, const Outcome& outcome) {
      zcopy_status status = ZCOPY_OK;
      const char* reason = nullptr;
      check(zcopy_query_refusal(handle->buffer, action, &status, &reason));
      const bool agrees = status == ZCOPY_OK ? outcome.may_succeed
                                             : std::ranges::count(outcome.refusals, status) > 0;
      if (!agrees) {
        refuse("for action ", action, " on ", name_of(*handle), " the query gave ",
               zcopy_status_name(status), ": ", reason);
      }
    };
    expect(ZCOPY_ACTION_MAP_READ, map_outcome(*handle, handle->span, ZCOPY_READ, true));
    expect(ZCOPY_ACTION_KERNEL_READ, launch_outcome(*handle, false));
    expect(ZCOPY_ACTION_KERNEL_WRITE, launch_outcome(*handle, true));
    expect(ZCOPY_ACTION_MOVE, idle_outcome(*handle));
  }
}

}  // namespace zcopy::model
