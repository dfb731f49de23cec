# ZCOPY_TVM_ROOT is the wheel's tvm folder, a source tree with its build, or an installation.
set(roots ${ZCOPY_TVM_ROOT} ${ZCOPY_TVM_ROOT}/../tvm_ffi ${ZCOPY_TVM_ROOT}/3rdparty/tvm-ffi
          ${ZCOPY_TVM_ROOT}/3rdparty/tvm-ffi/3rdparty/dlpack)
set(in_roots PATHS ${roots} PATH_SUFFIXES include lib build build/lib REQUIRED NO_DEFAULT_PATH
             NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
find_path(tvm_headers tvm/runtime/device_api.h ${in_roots})
find_path(ffi_headers tvm/ffi/function.h ${in_roots})
find_path(dlpack_headers dlpack/dlpack.h ${in_roots})
find_library(tvm_library tvm_runtime ${in_roots})
find_library(ffi_library tvm_ffi ${in_roots})

file(STRINGS ${tvm_headers}/tvm/runtime/base.h version REGEX "^#define TVM_VERSION ")
string(REGEX MATCH "[0-9]+[.][0-9]+[.][0-9a-z]+" version "${version}")
# The same versions as in pyproject.toml.
if(NOT version MATCHES "^0[.]2[67][.]")
  message(WARNING "zcopy::tvm was tested with TVM 0.26 and 0.27, and this is ${version}. "
                  "It works if it compiles and your model gives the right results.")
endif()

# It is shared, so that it registers with TVM also in a program that calls none of it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zcopy_tvm SHARED ${sources})
add_library(zcopy::tvm ALIAS zcopy_tvm)
# An export may not name folders inside this tree, so zcopy-config.cmake adds these itself.
set(headers ${tvm_headers} ${ffi_headers} ${dlpack_headers})
set(ZCOPY_TVM_HEADERS ${headers} PARENT_SCOPE)
target_include_directories(zcopy_tvm SYSTEM PUBLIC "$<BUILD_INTERFACE:${headers}>")
target_link_libraries(zcopy_tvm PUBLIC zcopy::loader ${tvm_library} ${ffi_library})
set_target_properties(zcopy_tvm PROPERTIES EXPORT_NAME tvm INSTALL_RPATH $ORIGIN)
if(SKBUILD)
  set_target_properties(zcopy_tvm PROPERTIES OUTPUT_NAME zcopy_tvm-${version})
  install(TARGETS zcopy_tvm DESTINATION zcopy)
elseif(ZCOPY_INSTALL)
  foreach(library ${tvm_library} ${ffi_library})
    cmake_path(GET library PARENT_PATH folder)
    set_property(TARGET zcopy_tvm APPEND PROPERTY INSTALL_RPATH ${folder})
  endforeach()
  install(TARGETS zcopy_tvm EXPORT zcopy-targets)
endif()
