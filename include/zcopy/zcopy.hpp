// zcopy for C++17: move-only owners over the C API, with failures thrown as zcopy::Error.
// Each member blocks, copies and may be shared between threads as the C call behind it does.
#ifndef ZCOPY_ZCOPY_HPP
#define ZCOPY_ZCOPY_HPP

#include <zcopy/cpp/base.hpp>
#include <zcopy/cpp/buffer.hpp>
#include <zcopy/cpp/copy.hpp>
#include <zcopy/cpp/fence.hpp>
#include <zcopy/cpp/frame.hpp>
#include <zcopy/cpp/io.hpp>
#include <zcopy/cpp/pipeline.hpp>
#include <zcopy/cpp/ring.hpp>
#include <zcopy/cpp/stream.hpp>
#include <zcopy/cpp/transfer.hpp>
#include <zcopy/cpp/tune.hpp>
#include <zcopy/cpp/workspace.hpp>

#endif
