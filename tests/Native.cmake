# The tests that run on the machine that builds them.
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS layer/*.cpp)
add_library(zcopy_test_layer MODULE ${sources})
target_include_directories(zcopy_test_layer PRIVATE .)
target_link_libraries(zcopy_test_layer PRIVATE zcopy_layer_entry)
target_compile_options(zcopy_test_layer PRIVATE -O0)

add_library(fake_cuda SHARED drivers/fake_cuda.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD OFF
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_cuda)
file(GLOB sources CONFIGURE_DEPENDS drivers/*_test.cpp)
list(FILTER sources EXCLUDE REGEX "(heap|endurance)_test")
add_test_program(driver_tests ${sources})
add_library(nativewindow SHARED drivers/fake_native_window.c)
set_target_properties(nativewindow PROPERTIES UNITY_BUILD OFF
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_android)
target_compile_definitions(driver_tests PRIVATE ZCOPY_FAKE_CUDA="$<TARGET_FILE:fake_cuda>"
                           ZCOPY_FAKE_NATIVE_WINDOW="$<TARGET_FILE:nativewindow>")
target_link_libraries(driver_tests PRIVATE zcopy::weights)
add_dependencies(driver_tests fake_cuda nativewindow)

add_subdirectory(unit)

add_test_program(adapter_tests adapters/ffmpeg_layout_test.cpp adapters/ffmpeg_test.cpp
                               adapters/opencv_test.cpp adapters/opencv_without_opencl_test.cpp)
target_include_directories(adapter_tests PRIVATE ${PROJECT_SOURCE_DIR}/samples)
target_link_libraries(adapter_tests PRIVATE opencv_for_zcopy PkgConfig::ffmpeg)

add_test_program(weights_tests weights/cache_test.cpp weights/formats_test.cpp weights/opening_test.cpp)
target_link_libraries(weights_tests PRIVATE zcopy::weights)

add_test_program(kernel_tests camera/kernel_test.cpp camera/v4l2_test.cpp)
target_include_directories(kernel_tests PRIVATE ${PROJECT_SOURCE_DIR}/samples)
set_target_properties(kernel_tests PROPERTIES EXCLUDE_FROM_ALL ON)

add_executable(check_cases check/cases.cpp check/device_cases.cpp check/kernel_cases.cpp
                           check/process_cases.cpp check/runtime_cases.cpp)
add_executable(advise_cases check/transfers.cpp check/harmless_cases.cpp check/memory_cases.cpp)
add_executable(shared_file check/shared_file.cpp)
foreach(program check_cases advise_cases shared_file)
  target_link_libraries(${program} PRIVATE zcopy_tools_common Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_compile_options(check_cases PRIVATE -O0 -g1)
target_compile_options(shared_file PRIVATE -O0)
# The bindings' functions are then inlined into the loops.
target_compile_options(advise_cases PRIVATE -O2 -g1)

add_library(step SHARED check/languages/step.c)
set_target_properties(step PROPERTIES C_VISIBILITY_PRESET default UNITY_BUILD OFF)
target_link_libraries(step PRIVATE OpenCL::OpenCL)

add_library(slow_clock MODULE support/slow_clock.cpp)
# It is also preloaded into programs that have no sanitizer.
target_compile_options(slow_clock PRIVATE -fno-sanitize=all)
target_link_options(slow_clock PRIVATE -fno-sanitize=all)

add_library(file_faults MODULE support/file_faults.cpp)
set_target_properties(file_faults PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_libraries(file_faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(file_faults PRIVATE -fno-sanitize=all)
target_link_options(file_faults PRIVATE -fno-sanitize=all)

set(layer OPENCL_LAYERS=$<TARGET_FILE:zcopy_test_layer>)
set(mirrored ZCOPY_TEST_PLACEMENT=mirrored ZCOPY_TEST_DRIVER=mirror ${layer})
set(old_and_slow ZCOPY_TEST_PLACEMENT=mirrored ZCOPY_TEST_DRIVER=old-and-slow ${layer})
# The checker cannot instrument the binaries that OpenCV has cached in the other configurations.
set(checked ${in_place} OPENCV_OPENCL_CACHE_ENABLE=0)
# Some tests hold reads back behind user events, and their targets cannot be watched.
set(checked_launcher $<TARGET_FILE:zcopy_command> check --accept-gap early-read --)
set(imitated ZCOPY_TEST_DRIVER=plain ${layer})

set(in_place_sequences 1000)
set(mirrored_sequences 1000)
set(staged_sequences 300)
set(old_and_slow_sequences 50)
set(checked_sequences 100)
function(add_model_test_in configuration)
  list(INSERT checked_launcher 2 --suppress ${CMAKE_CURRENT_SOURCE_DIR}/model/suppressions.txt)
  add_test_in(${configuration} model model_test --count ${${configuration}_sequences})
endfunction()
foreach(configuration in_place mirrored staged old_and_slow checked)
  add_test_in(${configuration} conformance conformance_tests --gtest_brief=1)
  add_model_test_in(${configuration})
  add_test_in(${configuration} adapters adapter_tests --gtest_brief=1
              --gtest_filter=-*LongStream*:*WithoutOpenCl*)
  add_test_in(${configuration} weights weights_tests --gtest_brief=1)
  foreach(sample ${ZCOPY_SAMPLES})
    add_test_in(${configuration} ${sample} ${sample})
  endforeach()
endforeach()
# With extensions that work in place, placements differ by buffer, so only the bytes are checked.
set(vendors ZCOPY_TEST_PLACEMENT=mirrored ZCOPY_TEST_DRIVER=vendors ${layer})
add_test_in(vendors conformance conformance_tests --gtest_brief=1 --gtest_filter=*Routes*:*Descriptor*)
add_test_in(vendors model model_test --count 200)
set(polled ${mirrored} ZCOPY_QUIRKS=+callback-deadlock)
add_test_in(polled conformance conformance_tests --gtest_brief=1 --gtest_filter=*Callback*:*Fence*:*Release*)
add_test_in(polled model model_test --count 200)

# GPU drivers, as the test layer imitates them. PoCL, which is underneath, keeps its own quirk.
foreach(driver mali:in_place adreno:mirrored intel-integrated:in_place amd-integrated:in_place
               amd-discrete:staged radeonsi:in_place freedreno:mirrored pocl-cuda:mirrored)
  string(REGEX MATCH "(.*):(.*)" driver ${driver})
  set(driver ${CMAKE_MATCH_1})
  string(REPLACE _ " " placement ${CMAKE_MATCH_2})
  set(${driver} ZCOPY_DEVICE=imitated "ZCOPY_TEST_PLACEMENT=${placement}" ZCOPY_TEST_DRIVER=${driver}
                ZCOPY_QUIRKS=greedy-finish,fatal-user-events ${layer})
  if(NOT ZCOPY_SANITIZE)
    add_test_in(${driver} conformance conformance_tests --gtest_brief=1)
    add_test_in(${driver} model model_test --count 150)
    add_test_in(${driver} weights weights_tests --gtest_brief=1)
    add_test_in(${driver} selftest zcopy_command ${selftest})
  endif()
endforeach()

# Oclgrind runs a queue inside clFlush and on one thread, so it cannot take tests in which a command
# is still waiting after a call has returned, or several threads launch kernels.
find_program(OCLGRIND oclgrind REQUIRED)
set(oclgrind ZCOPY_DEVICE=oclgrind ${in_place})
set(oclgrind_launcher ${OCLGRIND} --check-api)
if(NOT ZCOPY_SANITIZE)
  add_test_in(oclgrind conformance conformance_tests --gtest_brief=1
              --gtest_filter=-Threads.*:Streams.*:Rings.*:*AnotherThread*:*Large*:Devices.*:*Async*:*Callback*:*InFlight*:*Failed*)
  set_tests_properties(conformance.oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Oclgrind -|Invalid (read|write)")
endif()

# Newer drivers from conda-forge, which add system SVM and USM. scripts/install-drivers gets them.
foreach(driver pocl-cpu intel-opencl-rt)
  set(prefix ${PROJECT_SOURCE_DIR}/build/drivers/${driver})
  if(EXISTS ${prefix} AND NOT ZCOPY_SANITIZE)
    set(${driver} ZCOPY_DEVICE=0 ${in_place} OCL_ICD_VENDORS=${prefix}/etc/OpenCL/vendors
                  LD_PRELOAD=${prefix}/lib/libstdc++.so.6)
    add_test_in(${driver} conformance conformance_tests --gtest_brief=1)
    add_test_in(${driver} sample_command_buffer sample_command_buffer)
    add_test_in(${driver} model model_test --count 300)
    add_test_in(${driver} weights weights_tests --gtest_brief=1)
    add_test_in(${driver} selftest zcopy_command ${selftest})
  endif()
endforeach()

# The adapters on conda-forge's libraries, which scripts/install-newest gets. Those bring a newer
# C++ library and a loader of their own.
function(add_tests_on_newest name)
  cmake_parse_arguments(given "" INCLUDE "SOURCES;LIBRARIES" ${ARGN})
  set(prefix ${PROJECT_SOURCE_DIR}/build/newest/${name})
  if(NOT EXISTS ${prefix}/pins.txt OR ZCOPY_SANITIZE)
    return()
  endif()
  add_test_program(newest_${name}_tests ${given_SOURCES})
  target_include_directories(newest_${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/samples)
  target_include_directories(newest_${name}_tests SYSTEM PRIVATE ${prefix}/${given_INCLUDE})
  target_link_directories(newest_${name}_tests PRIVATE ${prefix}/lib)
  target_link_libraries(newest_${name}_tests PRIVATE ${given_LIBRARIES})
  foreach(placement in_place mirrored)
    set(newest_${placement} ${${placement}} OCL_ICD_VENDORS=/etc/OpenCL/vendors)
    add_test_in(newest_${placement} ${name} newest_${name}_tests --gtest_brief=1
                --gtest_filter=-*LongStream*:OpenCv.*)
  endforeach()
endfunction()
add_tests_on_newest(ffmpeg SOURCES adapters/ffmpeg_layout_test.cpp adapters/ffmpeg_test.cpp
                    INCLUDE include LIBRARIES avformat avcodec avutil)
# This OpenCV has no OpenCL. Should it gain that, the test of the refusal fails, and the others can run.
add_tests_on_newest(opencv SOURCES adapters/opencv_test.cpp adapters/opencv_without_opencl_test.cpp
                    INCLUDE include/opencv5 LIBRARIES opencv_imgproc opencv_core)

# Mesa's rusticl on the CPU, from Debian 12, 13 and unstable. The oldest has no out-of-order queues,
# and destroys some buffers later than the model test allows.
set(sysroots ${PROJECT_SOURCE_DIR}/build/sysroots)
foreach(release bookworm trixie sid)
  set(rusticl_${release} ZCOPY_DEVICE=rusticl ${in_place})
  set(rusticl_${release}_launcher ${CMAKE_CURRENT_SOURCE_DIR}/support/under-mesa ${release} llvmpipe)
endforeach()
if(EXISTS ${sysroots}/mesa-sid/complete AND NOT ZCOPY_SANITIZE)
  # Under the quirk late-map-records these would wait for a command that they hold back.
  add_test_in(rusticl_bookworm conformance conformance_tests --gtest_brief=1
              ${in_order_only}:*AfterACopyIntoABoundBuffer:*ReleaseCallback*OnceAfterThe*:*NoWaitOfTheHosts*:*ItsRunInFlight*)
  foreach(release trixie sid)
    add_test_in(rusticl_${release} conformance conformance_tests --gtest_brief=1)
    add_test_in(rusticl_${release} model model_test --in-process --count 200)
  endforeach()
endif()

# Khronos' own loader in place of ocl-icd, alone and with a layer.
if(EXISTS ${sysroots}/khronos-loader/complete AND NOT ZCOPY_SANITIZE)
  set(loader LD_PRELOAD=${sysroots}/khronos-loader/usr/lib/x86_64-linux-gnu/libOpenCL.so.1)
  foreach(placement in_place mirrored)
    set(khronos_${placement} ${${placement}} ${loader})
    add_test_in(khronos_${placement} conformance conformance_tests --gtest_brief=1)
    set_tests_properties(conformance.khronos_${placement} PROPERTIES
                         FAIL_REGULAR_EXPRESSION "cannot be preloaded")
  endforeach()
endif()

set(two_devices ${in_place} "POCL_DEVICES=pthread pthread")
add_test_in(two_devices conformance conformance_tests --gtest_brief=1 --gtest_filter=Devices.*)
add_test_in(in_place unit unit_tests --gtest_brief=1)
add_test_in(in_place model_coverage ${PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/model)
add_test_in(imitated drivers driver_tests --gtest_brief=1)

# The tests see only the models that scripts/download_models.py has fetched at their pinned revisions.
set(for_pytest ${CMAKE_COMMAND} -E env ZCOPY_BUILD_DIR=${PROJECT_BINARY_DIR}
               HF_HUB_CACHE=${PROJECT_SOURCE_DIR}/build/models HF_HUB_OFFLINE=1)
function(add_pytest folder)
  add_test_in(in_place ${folder} ${for_pytest} ${PYTEST} -q -p no:cacheprovider
              ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
endfunction()
add_pytest(cli)

# Sanitizers replace the heap, and would have to be linked into every outside program.
if(NOT ZCOPY_SANITIZE)
  add_test_program(heap_tests drivers/heap_test.cpp)
  foreach(configuration in_place mirrored staged)
    add_test_in(${configuration} heap heap_tests --gtest_brief=1)
  endforeach()
  add_subdirectory(mesa)
  add_subdirectory(growth)
  foreach(configuration in_place mirrored staged)
    add_test_in(${configuration} growth growth_tests --gtest_brief=1)
  endforeach()
  # On PoCL every image view is staged. On this driver the aligned ones share their buffer's bytes.
  if(DEFINED intel-opencl-rt)
    add_test_in(intel-opencl-rt growth growth_tests --gtest_brief=1 --gtest_filter=*aligned_image*)
  endif()
  add_test_in(in_place long_stream adapter_tests --gtest_filter=*LongStream*)
  add_test_program(endurance_tests drivers/endurance_test.cpp)
  add_test_in(in_place peers zcopy_peers --size 8KiB --seconds 0)
  add_test_in(in_place real_work zcopy_real_work --seconds 0 gemm --side 64
              filters --width 160 --height 120)
  add_test_in(in_place real_work_alone zcopy_real_work --alone "zcopy, HostVector" --steps 2
              gemv --side 64 filters --grey --width 160 --height 120)
  add_test_in(in_place loads zcopy_loads --made-up 1MiB --width 256 --rounds 1)
  add_pytest(check)
  if(DEFINED intel-opencl-rt)
    add_test_in(intel-opencl-rt check ${for_pytest} ${PYTEST} -q -p no:cacheprovider
                ${CMAKE_CURRENT_SOURCE_DIR}/check/test_findings.py)
    set_tests_properties(check.intel-opencl-rt PROPERTIES COST 1000)
  endif()
  if(EXISTS ${sysroots}/mesa-sid/complete)
    add_pytest(mesa)
  endif()
  add_pytest(docs)
  add_pytest(package)
  # scripts/install-python makes this environment, with the checkout's wheel in it.
  set(python ${PROJECT_SOURCE_DIR}/build/python/bin/python)
  add_test_in(in_place python_peers ${python} ${PROJECT_SOURCE_DIR}/benchmarks/python_peers.py
              --size 8192 --seconds 0)
  add_test_in(in_place python_steps ${python} ${PROJECT_SOURCE_DIR}/benchmarks/python_steps.py
              $<TARGET_FILE:python_steps> --size 8192 --seconds 0)
  add_test_in(in_place python_pictures ${python} ${PROJECT_SOURCE_DIR}/benchmarks/python_pictures.py
              --seconds 0)
  set(with_pytest ${for_pytest} ${python} -m pytest -q -p no:cacheprovider)
  if(TARGET zcopy::tvm)
    add_test_program(tvm_tests runtimes/tvm_test.cpp)
    target_link_libraries(tvm_tests PRIVATE zcopy::tvm)
  endif()
  add_test_in(in_place runtimes ${with_pytest} ${CMAKE_CURRENT_SOURCE_DIR}/runtimes)
  add_test_in(in_place python ${with_pytest} ${CMAKE_CURRENT_SOURCE_DIR}/python)
  # An import that fails never reaches a driver, so one configuration is enough for it.
  foreach(configuration mirrored staged checked)
    add_test_in(${configuration} python ${with_pytest} ${CMAKE_CURRENT_SOURCE_DIR}/python
                -k "not test_import_says_what_is_missing")
  endforeach()
  # This driver destroys a cl_mem later than others, and sometimes never.
  if(DEFINED intel-opencl-rt)
    add_test_in(intel-opencl-rt python ${with_pytest} ${CMAKE_CURRENT_SOURCE_DIR}/python/test_late_use.py)
  endif()
  # The longest tests start first, so that none is left to run alone at the end.
  set_tests_properties(python.in_place python.mirrored python.staged python.checked cli.in_place
                       check.in_place package.in_place docs.in_place runtimes.in_place
                       long_stream.in_place PROPERTIES COST 1000)
endif()

# The package tests build these against an installation. These targets are for the linter.
add_library(package_programs OBJECT EXCLUDE_FROM_ALL package/at_exit.cpp package/fork_first.c
            package/loading.c package/unload.c package/vendor_library.c)
target_link_libraries(package_programs PRIVATE zcopy::zcopy)
set_target_properties(package_programs PROPERTIES UNITY_BUILD OFF)
add_library(bare_programs OBJECT EXCLUDE_FROM_ALL bare/bare_test.cpp bare/host_driver.cpp)
target_link_libraries(bare_programs PRIVATE test_support)
