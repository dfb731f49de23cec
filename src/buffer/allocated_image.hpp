// Images that own their memory.
#pragma once

#include "buffer/buffer.hpp"

namespace zcopy::core {

// The image may get a larger pitch than the layout's. `fixed_address` is as in the options.
Buffer::Ptr allocate_image(const std::shared_ptr<Workspace>& workspace, Layout layout,
                           zcopy_access access, const Policy& policy, bool fixed_address);

}  // namespace zcopy::core
