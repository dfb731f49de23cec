// The choice of route on drivers with vendors' extensions, as the test layer imitates them.
#include <dlfcn.h>

#include <unistd.h>
#include <list>

#include <filesystem>

#include "support/routes.hpp"

namespace zcopy::test::vendor_test {
namespace {

constexpr size_t kBytes = 8192;
constexpr const char* kArm =
    "cl_arm_import_memory_host cl_arm_import_memory_dma_buf "
    "cl_arm_import_memory_android_hardware_buffer";

class Vendors : public OnQueue {
 protected:
  void imitate(const char* extensions) {
    layer()->copies = Copies::kAll;
    layer()->extensions = extensions;
    workspace = Workspace::adopt(queue());
  }
  void TearDown() override {
    layer()->copies = Copies::kNone;
    layer()->extensions = "";
  }

  static auto open_descriptors() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  }
};

// As fake_native_window.c lays one out. The driver may let go of it after its test has ended.
void* hardware_buffer_of(const MemoryFile& file, int format = 0x21) {
  static auto& made = *new std::list<std::array<int, 3>>;
  return &made.emplace_back(std::array{file.fd, 1, format});
}

TEST_F(Vendors, EachDescriptorExtensionIsUsedAndLeaksNothing) {
  const std::vector<std::tuple<const char*, zcopy_external_kind, zcopy_route>> drivers{
      {"cl_khr_external_memory_dma_buf", ZCOPY_EXTERNAL_DMA_BUF, ZCOPY_ROUTE_KHR_DMA_BUF},
      {kArm, ZCOPY_EXTERNAL_DMA_BUF, ZCOPY_ROUTE_ARM_IMPORT},
      {kArm, ZCOPY_EXTERNAL_HARDWARE_BUFFER, ZCOPY_ROUTE_ARM_IMPORT},
      {"cl_qcom_android_ahardwarebuffer_host_ptr", ZCOPY_EXTERNAL_HARDWARE_BUFFER,
       ZCOPY_ROUTE_QCOM_HOST_PTR},
      {"cl_khr_external_memory_android_hardware_buffer", ZCOPY_EXTERNAL_HARDWARE_BUFFER,
       ZCOPY_ROUTE_KHR_HARDWARE_BUFFER},
      {"cl_qcom_ion_host_ptr", ZCOPY_EXTERNAL_ION, ZCOPY_ROUTE_QCOM_HOST_PTR},
      {"cl_qcom_dmabuf_host_ptr cl_qcom_ext_host_ptr_iocoherent", ZCOPY_EXTERNAL_DMA_BUF,
       ZCOPY_ROUTE_QCOM_HOST_PTR},
      {"cl_qcom_ion_host_ptr", ZCOPY_EXTERNAL_DMA_BUF, ZCOPY_ROUTE_USE_HOST_PTR},
      {"cl_arm_import_memory_host", ZCOPY_EXTERNAL_DMA_BUF, ZCOPY_ROUTE_USE_HOST_PTR}};
  for (const auto& [extensions, kind, route] : drivers) {
    SCOPED_TRACE(extensions);
    imitate(extensions);
    MemoryFile file(Bytes(kBytes + kQcomPadding));
    const auto descriptors = open_descriptors();
    {
      zcopy_external_memory memory = file.external(kBytes, kind);
      memory.hardware_buffer = hardware_buffer_of(file);
      const Buffer buffer = Buffer::import(workspace, memory, ZCOPY_READ_WRITE);
      EXPECT_EQ(buffer.route(), route);
      EXPECT_EQ(buffer.placement(),
                route == ZCOPY_ROUTE_USE_HOST_PTR ? ZCOPY_MIRRORED : ZCOPY_IN_PLACE);
      Io io(workspace);
      io.set_input("x", buffer);
      io.set_output("y", buffer);
      for (const unsigned frame : {1U, 2U}) {
        file.write(pattern(kBytes, frame));
        io.run([&](auto&) { bump(queue(), buffer, 1); });
        EXPECT_EQ(file.read(kBytes), bumped(pattern(kBytes, frame), 1));
      }
    }
    // The driver may destroy the object, and close its descriptor, a little later.
    eventually([&] { return open_descriptors() == descriptors; });
    EXPECT_EQ(open_descriptors(), descriptors);
  }
}

TEST_F(Vendors, HardwareBufferHasNothingToWriteBack) {
  imitate(kArm);
  MemoryFile file(pattern(kBytes, 1));
  zcopy_external_memory memory = file.external(kBytes, ZCOPY_EXTERNAL_HARDWARE_BUFFER);
  memory.hardware_buffer = hardware_buffer_of(file);
  Buffer buffer = Buffer::import(workspace, memory, ZCOPY_READ_WRITE);
  bump(queue(), buffer, 1);
  buffer.release();
  EXPECT_EQ(file.read(kBytes), bumped(pattern(kBytes, 1), 1));
}

TEST_F(Vendors, AllocatedHardwareBufferIsSharedOnAdrenoAndFreed) {
  imitate("cl_qcom_ext_host_ptr cl_qcom_android_ahardwarebuffer_host_ptr");
  const auto allocate = [&] {
    return Buffer::allocate_external(workspace, ZCOPY_EXTERNAL_HARDWARE_BUFFER, nullptr, kBytes);
  };
  EXPECT_FAILS(allocate(), ZCOPY_ERROR_UNSUPPORTED, "libnativewindow.so");
  const std::unique_ptr<void, int (*)(void*)> android(dlopen(ZCOPY_FAKE_NATIVE_WINDOW, RTLD_NOW),
                                                      dlclose);
  const auto descriptors = open_descriptors();
  {
    const Buffer buffer = allocate();
    EXPECT_EQ(buffer.route(), ZCOPY_ROUTE_QCOM_HOST_PTR);
    const int fd = *static_cast<int*>(buffer.export_memory().hardware_buffer);
    EXPECT_GE(lseek(fd, 0, SEEK_END), kBytes + kQcomPadding);
    Io io(workspace);
    io.set_inout("x", buffer);
    write_at(fd, 0, pattern(kBytes, 1));
    io.run([&](auto&) { bump(queue(), buffer, 1); });
    EXPECT_EQ(read_start(fd, kBytes), bumped(pattern(kBytes, 1), 1));
  }
  eventually([&] { return open_descriptors() == descriptors; });
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST_F(Vendors, KhronosImportRefusesAPictureAndSaysWhatToDo) {
  imitate("cl_khr_external_memory_android_hardware_buffer");
  const std::unique_ptr<void, int (*)(void*)> android(dlopen(ZCOPY_FAKE_NATIVE_WINDOW, RTLD_NOW),
                                                      dlclose);
  const MemoryFile file(pattern(kBytes, 1));
  zcopy_external_memory memory = file.external(kBytes, ZCOPY_EXTERNAL_HARDWARE_BUFFER);
  constexpr int kYuv420 = 0x23;
  memory.hardware_buffer = hardware_buffer_of(file, kYuv420);
  EXPECT_FAILS(Buffer::import(workspace, memory, ZCOPY_READ), ZCOPY_ERROR_UNSUPPORTED,
               "AHardwareBuffer_lockPlanes");
  memory.hardware_buffer = hardware_buffer_of(file);
  EXPECT_EQ(contents(Buffer::import(workspace, memory, ZCOPY_READ)), pattern(kBytes, 1));
}

TEST_F(Vendors, WhatCannotBeAllocatedOrExportedSaysWhy) {
  const auto allocate = [&](zcopy_external_kind kind, const char* heap) {
    return Buffer::allocate_external(workspace, kind, heap, kBytes);
  };
  EXPECT_FAILS(allocate(ZCOPY_EXTERNAL_DMA_BUF, "none"), ZCOPY_ERROR_FILE,
               "'/dev/dma_heap/none' cannot be opened");
  EXPECT_FAILS(allocate(ZCOPY_EXTERNAL_DMA_BUF, "../null"), ZCOPY_ERROR_INVALID_ARGUMENT,
               "not a heap's name");
  EXPECT_FAILS(allocate(ZCOPY_EXTERNAL_ION, nullptr), ZCOPY_ERROR_INVALID_ARGUMENT,
               "only a dma-buf");
  EXPECT_FAILS(Buffer::allocate(workspace, kBytes).export_memory(), ZCOPY_ERROR_UNSUPPORTED,
               "zcopy_buffer_allocate_external");
}

TEST_F(Vendors, MissingPaddingFallsBackAndSaysHowMuch) {
  imitate("cl_qcom_dmabuf_host_ptr");
  const MemoryFile file(pattern(kBytes, 1));
  const Buffer buffer = Buffer::import(workspace, file.external(kBytes), ZCOPY_READ);
  EXPECT_EQ(buffer.placement(), ZCOPY_MIRRORED);
  EXPECT_THAT(buffer.placement_reason(), HasSubstr("256 spare bytes"));
  zcopy_external_memory memory = file.external(kBytes, ZCOPY_EXTERNAL_HARDWARE_BUFFER);
  memory.hardware_buffer = hardware_buffer_of(file);
  EXPECT_FAILS(Buffer::import(workspace, memory, ZCOPY_READ), ZCOPY_ERROR_UNSUPPORTED,
               "arm-import");
}

TEST_F(Vendors, ArmImportsWhatItCanOfHostMemory) {
  imitate(kArm);
  const Array array(1024);
  const Array from_malloc(1024, 0, 16);
  EXPECT_EQ(Buffer::wrap(workspace, from_malloc, ZCOPY_READ).placement(), ZCOPY_MIRRORED);
  Io io(workspace);
  io.set_input("x", array.part(0, 256));
  io.set_output("y", array.part(256, 256));
  run_add(io, 256, 1);
  EXPECT_EQ(words(array.part(256, 256)), ramp(256, 1));
  EXPECT_EQ(io.placement("x").placement, ZCOPY_IN_PLACE);
  // Two imports cannot share a page.
  EXPECT_THAT(io.placement("y").reason, HasSubstr("refused the route 'arm-import'"));
}

TEST_F(Vendors, IntelKeepsOnlyWholeCacheLinesOnTheHost) {
  imitate("cl_intel_mem_force_host_memory");
  const Array array(1024);
  const BufferOptions streamed(ZCOPY_USE_STREAMED);
  EXPECT_EQ(Buffer::wrap(workspace, array, ZCOPY_READ, streamed).route(),
            ZCOPY_ROUTE_INTEL_FORCE_HOST);
  EXPECT_THAT(Buffer::wrap(workspace, array.part(0, 1001), ZCOPY_READ, streamed).placement_reason(),
              HasSubstr("multiples of 64"));
}

TEST_F(Vendors, ReadOnlyImportIsReadyForEveryQueue) {
  imitate("cl_khr_external_memory_dma_buf");
  const MemoryFile file(pattern(kBytes, 1));
  const Workspace other = Workspace::adopt(shared_workspace().queue());
  const Buffer out = Buffer::allocate(other, kBytes);
  Gate gate(queue());
  gate.open_when_idle();
  const Buffer frame = Buffer::import(workspace, file.external(kBytes), ZCOPY_READ);
  EXPECT_TRUE(gate.is_open());
  test::add(other.queue(), frame.mem(), out.mem(), kBytes / 4, 0);
  EXPECT_EQ(contents(out), pattern(kBytes, 1));
}

TEST_F(Vendors, AdoptedQualcommBufferIsNotTakenForItsDescriptor) {
  imitate("cl_qcom_ext_host_ptr cl_qcom_dmabuf_host_ptr");
  const MemoryFile file(pattern(kBytes + kQcomPadding, 1));
  const Buffer theirs = Buffer::import(workspace, file.external(kBytes), ZCOPY_READ_WRITE);
  const Buffer adopted = Buffer::adopt(workspace, theirs.mem());
  EXPECT_EQ(adopted.host_pointer(), nullptr);
  EXPECT_EQ(adopted.placement(), ZCOPY_IN_PLACE);
  EXPECT_EQ(contents(adopted), pattern(kBytes, 1));
}

}  // namespace
}  // namespace zcopy::test::vendor_test
