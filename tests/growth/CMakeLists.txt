# A copy of the library that reports each basic block that it enters. It is shared and exports only
# the API, so that the linker cannot replace its templates with the test's uncounted ones.
get_target_property(folder zcopy SOURCE_DIR)
get_target_property(sources zcopy SOURCES)
add_library(zcopy_counted SHARED ${sources})
foreach(source ${sources})
  get_source_file_property(unit ${source} TARGET_DIRECTORY zcopy UNITY_GROUP)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
endforeach()
set_target_properties(zcopy_counted PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(zcopy_counted PRIVATE $<TARGET_PROPERTY:zcopy,INCLUDE_DIRECTORIES>
                           INTERFACE $<TARGET_PROPERTY:zcopy,INTERFACE_INCLUDE_DIRECTORIES>)
# Without NDEBUG the library checks its invariants, which takes a pass over all objects.
target_compile_definitions(zcopy_counted PRIVATE $<TARGET_PROPERTY:zcopy,COMPILE_DEFINITIONS> NDEBUG)
target_compile_options(zcopy_counted PRIVATE -O0 -fsanitize-coverage=trace-pc)
target_link_options(zcopy_counted PRIVATE LINKER:--version-script=${folder}/exports.map)
target_link_libraries(zcopy_counted PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_executable(growth_tests growth_test.cpp ${PROJECT_SOURCE_DIR}/benchmarks/growth_cases.cpp)
target_include_directories(growth_tests PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
target_compile_options(growth_tests PRIVATE -O0)
target_link_libraries(growth_tests PRIVATE zcopy_counted OpenCL::OpenCL GTest::gtest_main)
