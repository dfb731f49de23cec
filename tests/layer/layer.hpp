// What the parts of the test layer share.
#pragma once

#include "common/layer_entry.hpp"
#include "layer/control.hpp"
#include "layer/personality.hpp"

namespace zcopy::test {

LayerControl& control();

// Each part replaces entries of the table, and calls on to the ones that it found there.
namespace launches {
void install(cl_icd_dispatch& table);
}
namespace personalities {
void install(cl_icd_dispatch& table);
}
namespace mirror {
void before_launch(cl_command_queue queue, cl_mem mem);
void install(cl_icd_dispatch& table);
}  // namespace mirror
namespace limits {
void install(cl_icd_dispatch& table);
}
namespace extensions {
void install(cl_icd_dispatch& table, const cl_icd_dispatch& real);
}
namespace semaphores {
void install(cl_icd_dispatch& table);
}
namespace recordings {
void install(cl_icd_dispatch& table);
}
namespace lies {
void install(cl_icd_dispatch& table);
}
namespace faults {
void install(cl_icd_dispatch& table);
}

}  // namespace zcopy::test
