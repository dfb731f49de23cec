find_package(Boost REQUIRED)
find_package(CLI11 REQUIRED)

add_executable(zcopy_overheads overheads.cpp)
target_link_libraries(zcopy_overheads PRIVATE zcopy_bench)

add_executable(zcopy_peers peers.cpp boost_contender.cpp opencv_contenders.cpp)
target_link_libraries(zcopy_peers PRIVATE zcopy_bench Boost::headers CLI11::CLI11 opencv_for_zcopy)

add_executable(zcopy_growth growth.cpp)
target_link_libraries(zcopy_growth PRIVATE zcopy_bench)

pkg_check_modules(avfilter REQUIRED IMPORTED_TARGET libavfilter)
add_executable(zcopy_video video.cpp video_filters.cpp)
target_include_directories(zcopy_video PRIVATE ${PROJECT_SOURCE_DIR}/samples)
target_link_libraries(zcopy_video PRIVATE zcopy_bench CLI11::CLI11 PkgConfig::avfilter PkgConfig::ffmpeg)
# Its time goes to the decoder and the driver, and optimising the parser takes a minute.
target_compile_options(zcopy_video PRIVATE -O0)
