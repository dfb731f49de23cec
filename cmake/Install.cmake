# Installs the library with its headers, its CMake package and its pkg-config file.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/zcopy)
install(TARGETS zcopy zcopy_loader EXPORT zcopy-targets)
install(DIRECTORY include/zcopy TYPE INCLUDE)
install(EXPORT zcopy-targets NAMESPACE zcopy:: DESTINATION ${package_dir})

configure_file(cmake/zcopy-config.cmake.in zcopy-config.cmake @ONLY)
write_basic_package_version_file(zcopy-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/zcopy-config.cmake
              ${PROJECT_BINARY_DIR}/zcopy-config-version.cmake DESTINATION ${package_dir})

# Paths in the .pc file are relative to it, so that an installation can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_libraries ${ZCOPY_STATIC_RUNTIME})
if(ZCOPY_LINK_OPENCL)
  list(PREPEND pc_libraries OpenCL)
endif()
list(TRANSFORM pc_libraries PREPEND -l)
list(JOIN pc_libraries " " pc_libraries)
configure_file(cmake/zcopy.pc.in zcopy.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/zcopy.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
if(TARGET zcopy::weights)
  list(TRANSFORM ZCOPY_CXX_RUNTIME PREPEND -l OUTPUT_VARIABLE pc_cxx_runtime)
  list(JOIN pc_cxx_runtime " " pc_cxx_runtime)
  configure_file(cmake/zcopy-weights.pc.in zcopy-weights.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/zcopy-weights.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

option(ZCOPY_DEB "Add the target `package`, which makes a .deb; the deb preset sets this" OFF)
# CPack's files and targets belong to the top-level project. A .deb has its own copyright file.
if(ZCOPY_DEB AND PROJECT_IS_TOP_LEVEL)
  include(packaging/debian/Package.cmake)
else()
  install(FILES LICENSE TYPE DOC)
endif()
