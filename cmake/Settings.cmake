# Compiler settings for this project's own targets. None of them reaches a project that uses it.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Compiling a target's files together takes a third of the time, and lets calls between them inline.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

if(MSVC)
  add_compile_options(/W4 /utf-8)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-psabi)
endif()
if(WIN32)
  set(ZCOPY_SYSTEM windows)
else()
  set(ZCOPY_SYSTEM linux)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
if(ZCOPY_SANITIZE)
  add_compile_options(-fsanitize=${ZCOPY_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ZCOPY_SANITIZE})
endif()

# For static libraries, since a C program's linker does not add the C++ runtime by itself.
set(ZCOPY_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER ZCOPY_CXX_RUNTIME INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")

# The build tree has the layout of an installation.
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
endif()
file(RELATIVE_PATH ZCOPY_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

if(ZCOPY_LINK_OPENCL)
  find_package(OpenCL REQUIRED)
else()
  find_path(OpenCL_INCLUDE_DIR CL/cl.h REQUIRED)
endif()
