# Makes one .deb of everything that is installed. The deb preset gives it Debian's folders.
if(NOT CPACK_PACKAGE_CONTACT MATCHES "^[^<>]+ <[^<> ]+@[^<> ]+>$")
  message(FATAL_ERROR "A .deb must name its maintainer. "
                      "Add -DCPACK_PACKAGE_CONTACT='Your Name <your@address>'.")
endif()
set(here ${CMAKE_CURRENT_LIST_DIR})

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1 CACHE STRING "The package's revision")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_PACKAGE_DESCRIPTION_FILE ${here}/description)
set(CPACK_STRIP_FILES ON)

# dpkg-shlibdeps finds what is linked. It cannot see that zcopy opens the ICD loader at run time, or
# that the headers include OpenCL's.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ocl-icd-libopencl1 | libopencl1, ocl-icd-opencl-dev | opencl-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "bash-completion, libavcodec-dev, libdlpack-dev, libopencv-core-dev")

# Packages that link the library then depend on this version or a later one.
set(control ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${control}/shlibs "libzcopy ${PROJECT_VERSION_MAJOR} zcopy (>= ${PROJECT_VERSION})\n")
# dpkg runs ldconfig by this trigger. Unless CPack is given two scripts, it adds its own to do that.
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
file(WRITE ${control}/postinst "#!/bin/sh\nset -e\n")
file(WRITE ${control}/postrm "#!/bin/sh\nset -e\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers ${control}/postinst
                                       ${control}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(${here}/changelog.in ${control}/changelog.Debian @ONLY)
install(FILES ${control}/changelog.Debian ${here}/copyright TYPE DOC)
install(FILES CHANGELOG.md TYPE DOC RENAME changelog)
install(FILES ${here}/lintian-overrides DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides
        RENAME zcopy)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/Finish.cmake)

# Code from these is compiled into the binaries, so their notices must go along.
foreach(package libclang-15-dev libcli11-dev libjs-chart.js libxxhash-dev nlohmann-json3-dev
                opencl-clhpp-headers)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${package})
endforeach()

include(CPack)
