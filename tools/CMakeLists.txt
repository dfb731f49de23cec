find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)

add_library(zcopy_tools_common INTERFACE)
target_include_directories(zcopy_tools_common INTERFACE .)
target_link_libraries(zcopy_tools_common INTERFACE zcopy::zcopy)
# The bindings pass cl_float and its kin, which carry an alignment attribute, to templates.
target_compile_options(zcopy_tools_common INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes>)

add_library(zcopy_layer_entry OBJECT common/layer_entry.cpp)
target_include_directories(zcopy_layer_entry PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(zcopy_layer_entry SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})

add_library(zcopy_check_records STATIC check/records.cpp)
target_include_directories(zcopy_check_records PUBLIC .)
target_link_libraries(zcopy_check_records PUBLIC nlohmann_json::nlohmann_json)

add_library(zcopy_check MODULE
  check/command.cpp check/creation_hooks.cpp check/journal.cpp check/kernel_hooks.cpp
  check/layer.cpp check/map_hooks.cpp check/mirror.cpp check/object_hooks.cpp check/pending.cpp
  check/spans.cpp check/stack.cpp check/state.cpp check/sync_hooks.cpp check/transfer_hooks.cpp
  check/traps.cpp)
target_link_libraries(zcopy_check PRIVATE zcopy_layer_entry zcopy_check_records ${DW_LIBRARY})
target_link_options(zcopy_check PRIVATE LINKER:-z,nodelete)

add_library(zcopy_npy STATIC npy/header.cpp npy/input.cpp npy/output.cpp)
target_include_directories(zcopy_npy PUBLIC .)

add_library(zcopy_bench STATIC bench/comparison.cpp bench/race.cpp bench/raw_contenders.cpp
                               bench/step.cpp bench/zcopy_contenders.cpp)
target_link_libraries(zcopy_bench PUBLIC zcopy_tools_common nlohmann_json::nlohmann_json)

add_executable(zcopy_command cli/check.cpp cli/crash_guard.cpp cli/main.cpp cli/probe.cpp
                             cli/run_example.cpp cli/run_kernel.cpp cli/signature.cpp)
target_link_libraries(zcopy_command PRIVATE zcopy_bench zcopy_check_records zcopy_npy CLI11::CLI11)
add_dependencies(zcopy_command zcopy_check)
set_property(SOURCE cli/check.cpp PROPERTY COMPILE_DEFINITIONS
             ZCOPY_CHECK_LAYER="${ZCOPY_BIN_TO_LIB}/libzcopy_check.so")
set_target_properties(zcopy_command PROPERTIES OUTPUT_NAME zcopy
                                               INSTALL_RPATH "$ORIGIN/${ZCOPY_BIN_TO_LIB}")

if(ZCOPY_INSTALL)
  install(TARGETS zcopy_command)
  install(TARGETS zcopy_check DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
