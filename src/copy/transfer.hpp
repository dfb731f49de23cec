// Moving bytes and buffers between workspaces.
#pragma once

#include <zcopy/transfer.h>

#include "buffer/buffer.hpp"

namespace zcopy::core {

zcopy_transfer query_transfer(Workspace& to, Workspace& from);
zcopy_transfer transfer(Buffer& to, Buffer& from);
zcopy_transfer move(Buffer& buffer, const std::shared_ptr<Workspace>& to);

}  // namespace zcopy::core
