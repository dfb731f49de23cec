// What the parts of the test layer share.
#pragma once

#include "common/layer_entry.hpp"
#include "layer/control.hpp"

namespace zcopy::test {

LayerControl& control();

// Each part replaces entries of the table, and calls on to the ones that it found there.
void install_mirror(cl_icd_dispatch& table);
void install_limits(cl_icd_dispatch& table);
void install_extensions(cl_icd_dispatch& table, const cl_icd_dispatch& real);
void install_lies(cl_icd_dispatch& table);
void install_faults(cl_icd_dispatch& table);

}  // namespace zcopy::test
