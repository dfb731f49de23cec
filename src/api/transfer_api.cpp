// The entry points of zcopy/transfer.h.
#include "api/boundary.hpp"
#include "copy/transfer.hpp"

using namespace zcopy::core;

zcopy_status zcopy_query_transfer(zcopy_workspace* to, zcopy_workspace* from,
                                  zcopy_transfer* out_transfer) {
  return guarded(__func__, out_transfer,
                 [&] { return query_transfer(*core_of(to), *core_of(from)); });
}

zcopy_status zcopy_buffer_transfer(zcopy_buffer* to, zcopy_buffer* from,
                                   zcopy_transfer* out_transfer) {
  zcopy_transfer unwanted{};
  return guarded(__func__, out_transfer != nullptr ? out_transfer : &unwanted,
                 [&] { return transfer(*core_of(to), *core_of(from)); });
}

zcopy_status zcopy_buffer_move(zcopy_buffer* buffer, zcopy_workspace* to,
                               zcopy_transfer* out_transfer) {
  zcopy_transfer unwanted{};
  return guarded(__func__, out_transfer != nullptr ? out_transfer : &unwanted, [&] {
    if (core_of(buffer)->workspace().context() != core_of(to)->context()) refuse_borrowed(buffer);
    return move(*buffer->core, core_of(to));
  });
}
