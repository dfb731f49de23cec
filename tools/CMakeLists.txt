find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(zcopy_npy STATIC npy/header.cpp npy/input.cpp os/${ZCOPY_SYSTEM}.cpp)
target_include_directories(zcopy_npy PUBLIC .)
set_source_files_properties(os/${ZCOPY_SYSTEM}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB sources CONFIGURE_DEPENDS bench/*.cpp)
add_library(zcopy_bench STATIC ${sources})
target_link_libraries(zcopy_bench PUBLIC zcopy_tools_common nlohmann_json::nlohmann_json)

add_executable(zcopy_command cli/align.cpp cli/cache.cpp cli/main.cpp cli/probe.cpp cli/report_file.cpp
                             cli/run_example.cpp cli/run_kernel.cpp cli/selftest.cpp
                             cli/bounds.cpp cli/signature.cpp cli/stand_in.cpp cli/values.cpp
                             manual/completion.cpp manual/man_page.cpp)
target_include_directories(zcopy_command PRIVATE ${PROJECT_SOURCE_DIR}/components)
target_link_libraries(zcopy_command PRIVATE zcopy_bench zcopy_npy zcopy::weights CLI11::CLI11)
# Its time goes to the library and the driver, and optimising the parser takes a minute.
target_compile_options(zcopy_command PRIVATE $<$<NOT:$<BOOL:${WIN32}>>:-O0>)
set_target_properties(zcopy_command PROPERTIES OUTPUT_NAME zcopy
                                               INSTALL_RPATH "$ORIGIN/${ZCOPY_BIN_TO_LIB}")
if(ZCOPY_INSTALL)
  install(TARGETS zcopy_command)
  if(UNIX)
    add_subdirectory(manual)
  endif()
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(instrument)
  add_subdirectory(page)
  add_subdirectory(watch)
  file(GLOB sources CONFIGURE_DEPENDS advise/report/*.cpp)
  add_library(zcopy_advice STATIC ${sources})
  target_link_libraries(zcopy_advice PUBLIC zcopy_tools_common zcopy_check_records ${CMAKE_DL_LIBS})
  target_sources(zcopy_command PRIVATE cli/advise.cpp cli/check.cpp cli/launch.cpp cli/listener.cpp
                                       cli/sarif.cpp cli/suppressions.cpp)
  target_link_libraries(zcopy_command PRIVATE zcopy_advice zcopy_check_records zcopy_page)
  target_compile_definitions(zcopy_command PRIVATE ZCOPY_BIN_TO_LIB="${ZCOPY_BIN_TO_LIB}")
  add_dependencies(zcopy_command zcopy_check zcopy_instrument zcopy_preload)
else()
  target_sources(zcopy_command PRIVATE cli/no_check.cpp)
endif()
