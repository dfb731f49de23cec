// The checker's hooks.
#pragma once

#include "watch/watch.hpp"

namespace zcopy::checker {

void install(cl_icd_dispatch& table);
void finish();

void install_creation_hooks(cl_icd_dispatch& table);
void install_extension_hooks(cl_icd_dispatch& table);
void install_kernel_hooks(cl_icd_dispatch& table);
void install_launch_hooks(cl_icd_dispatch& table);
void install_map_hooks(cl_icd_dispatch& table);
void install_object_hooks(cl_icd_dispatch& table);
void install_svm_hooks(cl_icd_dispatch& table);
void install_sync_hooks(cl_icd_dispatch& table);
void install_transfer_hooks(cl_icd_dispatch& table);

}  // namespace zcopy::checker
