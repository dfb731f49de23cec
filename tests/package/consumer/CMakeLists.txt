# A project that uses zcopy, installed or from a git URL.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(ZCOPY_URL)
  include(FetchContent)
  FetchContent_Declare(zcopy GIT_REPOSITORY ${ZCOPY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(zcopy)
else()
  find_package(zcopy 0.1 REQUIRED)
endif()

set(samples ${CMAKE_CURRENT_SOURCE_DIR}/../../../samples)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
add_executable(from_c ${samples}/minimal.c)
target_link_libraries(from_c PRIVATE zcopy::zcopy)
set_target_properties(from_c PROPERTIES C_STANDARD 99)

if(WITH_CXX)
  enable_language(CXX)
  add_executable(from_cpp ${samples}/minimal.cpp ${samples}/main.cpp)
  target_link_libraries(from_cpp PRIVATE zcopy::zcopy)
  set_target_properties(from_cpp PROPERTIES CXX_STANDARD 17)
endif()
