// zcopy/transfer.h for C++.
#ifndef ZCOPY_CPP_TRANSFER_HPP
#define ZCOPY_CPP_TRANSFER_HPP

#include <zcopy/cpp/buffer.hpp>

namespace zcopy {

inline zcopy_transfer query_transfer(const Workspace& to, const Workspace& from) {
  return detail::result_of<zcopy_transfer>(zcopy_query_transfer, to.get(), from.get());
}
inline zcopy_transfer transfer(const Buffer& to, const Buffer& from) {
  return detail::result_of<zcopy_transfer>(zcopy_buffer_transfer, to.get(), from.get());
}
inline zcopy_transfer move_to(const Workspace& to, Buffer& buffer) {
  return detail::result_of<zcopy_transfer>(zcopy_buffer_move, buffer.get(), to.get());
}

}  // namespace zcopy

#endif
