cmake_minimum_required(VERSION 3.21)
project(test_package CXX)

find_package(zcopy REQUIRED CONFIG)
add_executable(version version.cpp)
target_link_libraries(version PRIVATE zcopy::zcopy)
