# For cross builds, as CMAKE_PROJECT_zcopy_INCLUDE. The header-only libraries that zcopy uses lie in
# /usr/include among the host's C library, so the compiler gets links to them and not that folder.
set(host_headers ${PROJECT_BINARY_DIR}/host_headers)
file(MAKE_DIRECTORY ${host_headers})
foreach(library CL CLI dlpack nlohmann xxhash.h)
  file(CREATE_LINK /usr/include/${library} ${host_headers}/${library} SYMBOLIC)
endforeach()
set(OpenCL_INCLUDE_DIR ${host_headers} CACHE PATH "The folder that holds CL/cl.h")
set(XXHASH_INCLUDE_DIR ${host_headers} CACHE PATH "The folder that holds xxhash.h")
list(APPEND CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)
include_directories(SYSTEM ${host_headers})
