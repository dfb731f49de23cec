/* zcopy: OpenCL kernels on memory that you already own. This header includes the whole C API. */
#ifndef ZCOPY_ZCOPY_H
#define ZCOPY_ZCOPY_H

#include <zcopy/base.h>
#include <zcopy/buffer.h>
#include <zcopy/copy.h>
#include <zcopy/fence.h>
#include <zcopy/frame.h>
#include <zcopy/import.h>
#include <zcopy/io.h>
#include <zcopy/loader.h>
#include <zcopy/ownership.h>
#include <zcopy/pipeline.h>
#include <zcopy/pointer.h>
#include <zcopy/ring.h>
#include <zcopy/route.h>
#include <zcopy/selftest.h>
#include <zcopy/stream.h>
#include <zcopy/transfer.h>
#include <zcopy/tune.h>
#include <zcopy/workspace.h>

#endif
