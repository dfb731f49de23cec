# The wheel: the extension module, with the library beside it. From Python 3.12 on, it is abi3.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources do not meet this project's warnings, and are not for one unit.
set(CMAKE_UNITY_BUILD OFF)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -Wall -Wextra)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE zcopy::weights)
target_include_directories(_native SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN UNITY_BUILD ON)

# A wheel cannot hold symbolic links, so the library's file has its soname.
set_target_properties(zcopy PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS _native zcopy LIBRARY DESTINATION zcopy NAMELINK_SKIP)

# With these, zcopy.tvm builds its plug-in for a TVM that the wheel has none for.
install(TARGETS zcopy_loader ARCHIVE DESTINATION zcopy)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION zcopy)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/components/tvm/ DESTINATION zcopy/tvm/plugin
        FILES_MATCHING PATTERN *pp)

if(SKBUILD AND TARGET zcopy_command)
  install(TARGETS zcopy_command zcopy_check zcopy_instrument zcopy_preload
          RUNTIME DESTINATION zcopy/bin LIBRARY DESTINATION zcopy)
  install(PROGRAMS command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME zcopy)
endif()
