# A project that uses the installed zcopy::tvm.
cmake_minimum_required(VERSION 3.21)
project(consumer CXX)

find_package(zcopy REQUIRED COMPONENTS tvm weights)
add_executable(app ../../../samples/tvm_model.cpp)
target_compile_features(app PRIVATE cxx_std_17)
target_link_libraries(app PRIVATE zcopy::tvm zcopy::weights)
