# The parts that know nothing of OpenCL, and the parsers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_test_program(unit_tests ${sources}
                 ${PROJECT_SOURCE_DIR}/src/ownership/ownership.cpp
                 ${PROJECT_SOURCE_DIR}/src/ownership/release_plan.cpp
                 ${PROJECT_SOURCE_DIR}/src/tune/search.cpp)
target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(unit_tests PRIVATE zcopy_npy)
