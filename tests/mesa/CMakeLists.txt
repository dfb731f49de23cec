# Mesa's real drivers for AMD's and Qualcomm's GPUs, with no hardware, beside their imitations.
find_package(nlohmann_json REQUIRED)
add_test_program(driver_facts facts.cpp)
target_link_libraries(driver_facts PRIVATE nlohmann_json::nlohmann_json)

add_test_program(vaapi_tests vaapi_test.cpp)
target_include_directories(vaapi_tests PRIVATE ${PROJECT_SOURCE_DIR}/samples)
target_link_libraries(vaapi_tests PRIVATE PkgConfig::ffmpeg)

add_library(shim_gaps MODULE shim_gaps.cpp)
target_include_directories(shim_gaps PRIVATE ..)
target_link_libraries(shim_gaps PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(shim_gaps PROPERTIES CXX_VISIBILITY_PRESET default)
