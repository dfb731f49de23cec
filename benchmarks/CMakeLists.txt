find_package(Boost REQUIRED)
find_package(CLI11 REQUIRED)

add_executable(zcopy_overheads overheads.cpp)
target_link_libraries(zcopy_overheads PRIVATE zcopy_bench)

add_executable(zcopy_peers peers.cpp boost_contender.cpp opencv_contenders.cpp)
target_link_libraries(zcopy_peers PRIVATE zcopy_bench Boost::headers CLI11::CLI11 opencv_for_zcopy)

add_executable(zcopy_growth growth.cpp growth_cases.cpp)
target_link_libraries(zcopy_growth PRIVATE zcopy_tools_common)

pkg_check_modules(avfilter REQUIRED IMPORTED_TARGET libavfilter)
add_executable(zcopy_video video.cpp video_filters.cpp)
target_include_directories(zcopy_video PRIVATE ${PROJECT_SOURCE_DIR}/samples)
target_link_libraries(zcopy_video PRIVATE zcopy_bench CLI11::CLI11 PkgConfig::avfilter PkgConfig::ffmpeg)
# Its time goes to the decoder and the driver, and optimising the parser takes a minute.
target_compile_options(zcopy_video PRIVATE -O0)

find_library(CLBLAST_LIBRARY clblast REQUIRED)
add_executable(zcopy_real_work real_work/comparison.cpp real_work/contender.cpp real_work/filters.cpp
                               real_work/gemm.cpp real_work/main.cpp)
target_link_libraries(zcopy_real_work PRIVATE zcopy_bench CLI11::CLI11 opencv_for_zcopy ${CLBLAST_LIBRARY})
# Its time goes to the other libraries and the driver.
target_compile_options(zcopy_real_work PRIVATE -O0)
if(TARGET zcopy::tvm)
  target_sources(zcopy_real_work PRIVATE real_work/resnet.cpp)
  target_include_directories(zcopy_real_work PRIVATE ${PROJECT_SOURCE_DIR}/samples)
  target_compile_definitions(zcopy_real_work PRIVATE ZCOPY_HAS_TVM)
  target_link_libraries(zcopy_real_work PRIVATE zcopy::tvm zcopy::weights)
endif()

add_executable(zcopy_loads weights/loads.cpp weights/main.cpp)
target_include_directories(zcopy_loads PRIVATE ${PROJECT_SOURCE_DIR}/components ${PROJECT_SOURCE_DIR}/samples)
target_link_libraries(zcopy_loads PRIVATE zcopy_tools_common zcopy::weights CLI11::CLI11)
set_source_files_properties(weights/main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)

# python_steps.py loads it beside the wheel's library, which has the same name.
add_library(python_steps MODULE python_steps.cpp)
target_link_libraries(python_steps PRIVATE zcopy::loader)
