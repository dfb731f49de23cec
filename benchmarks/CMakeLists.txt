find_package(Boost REQUIRED)
find_package(CLI11 REQUIRED)

add_executable(zcopy_overheads overheads.cpp)
target_link_libraries(zcopy_overheads PRIVATE zcopy_bench)

add_executable(zcopy_peers peers.cpp boost_contender.cpp opencv_contenders.cpp)
target_link_libraries(zcopy_peers PRIVATE zcopy_bench Boost::headers CLI11::CLI11 opencv_for_zcopy)

add_executable(zcopy_growth growth.cpp)
target_link_libraries(zcopy_growth PRIVATE zcopy_bench)
