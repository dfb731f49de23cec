find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(zcopy_tools_common INTERFACE)
target_include_directories(zcopy_tools_common INTERFACE .)
target_link_libraries(zcopy_tools_common INTERFACE zcopy::zcopy)
# The bindings pass cl_float and its kin, which carry an alignment attribute, to templates.
target_compile_options(zcopy_tools_common INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes>)

add_library(zcopy_layer_entry OBJECT common/layer_entry.cpp)
target_include_directories(zcopy_layer_entry PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(zcopy_layer_entry SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})

add_library(zcopy_npy STATIC npy/header.cpp npy/input.cpp npy/output.cpp)
target_include_directories(zcopy_npy PUBLIC .)

add_library(zcopy_bench STATIC bench/comparison.cpp bench/race.cpp bench/raw_contenders.cpp
                               bench/step.cpp bench/zcopy_contenders.cpp)
target_link_libraries(zcopy_bench PUBLIC zcopy_tools_common nlohmann_json::nlohmann_json)

add_executable(zcopy_command cli/bench.cpp cli/crash_guard.cpp cli/main.cpp cli/probe.cpp
                             cli/run_example.cpp cli/run_kernel.cpp cli/signature.cpp)
target_link_libraries(zcopy_command PRIVATE zcopy_bench zcopy_npy CLI11::CLI11)
set_target_properties(zcopy_command PROPERTIES OUTPUT_NAME zcopy
                                               INSTALL_RPATH "$ORIGIN/${ZCOPY_BIN_TO_LIB}")

if(ZCOPY_INSTALL)
  install(TARGETS zcopy_command)
endif()
