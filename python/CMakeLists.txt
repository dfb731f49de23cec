# The wheel: the extension module, with the library and its headers beside it for the TVM plug-in.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources do not meet this project's warnings, and are not for one unit.
set(CMAKE_UNITY_BUILD OFF)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -Wall -Wextra)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS native/arrays.cpp native/buffer.cpp native/io.cpp
                    native/module.cpp)
target_link_libraries(_native PRIVATE zcopy::loader)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN UNITY_BUILD ON)

# A wheel cannot hold symbolic links, so the library's file has its soname.
set_target_properties(zcopy PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS _native zcopy LIBRARY DESTINATION zcopy NAMELINK_SKIP)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION zcopy)

# zcopy.tvm builds its plug-in at the first import. This target is for the linter and for editors.
if(NOT SKBUILD)
  file(GLOB plugin_sources zcopy/tvm/plugin/*.cpp)
  add_library(zcopy_tvm_plugin OBJECT EXCLUDE_FROM_ALL ${plugin_sources})
  target_link_libraries(zcopy_tvm_plugin PRIVATE zcopy::zcopy)
  target_include_directories(zcopy_tvm_plugin SYSTEM PRIVATE ${Python_SITEARCH}/tvm/include
                                                             ${Python_SITEARCH}/tvm_ffi/include)
endif()
