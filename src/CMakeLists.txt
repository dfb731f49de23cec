# docs/internals.md describes the folders. Each includes only those before it.
set(sources system/linux.cpp)
foreach(folder base opencl driver memory routes workspace ownership buffer stream io pipeline api)
  file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(APPEND sources ${found})
endforeach()
add_library(zcopy ${sources})
add_library(zcopy::zcopy ALIAS zcopy)

target_include_directories(zcopy
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
target_compile_definitions(zcopy PRIVATE CL_USE_DEPRECATED_OPENCL_1_2_APIS)
target_compile_options(zcopy PRIVATE -Wconversion -Wno-sign-conversion)
set_target_properties(zcopy PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(ZCOPY_LINK_OPENCL)
  target_link_libraries(zcopy PUBLIC OpenCL::OpenCL)
else()
  target_include_directories(zcopy SYSTEM PUBLIC $<BUILD_INTERFACE:${OpenCL_INCLUDE_DIR}>)
endif()

# The system's libraries by plain name, so that the installed package has nothing more to find.
set(runtime ${CMAKE_DL_LIBS})
if(NOT ANDROID)
  list(APPEND runtime pthread)
endif()
if(BUILD_SHARED_LIBS)
  # nodelete: a driver may run zcopy's callbacks after dlclose.
  target_link_options(zcopy PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                    LINKER:-z,nodelete)
  set_target_properties(zcopy PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(zcopy PRIVATE ${runtime})
else()
  # A C program's linker does not add the C++ runtime by itself.
  set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")
  list(APPEND runtime ${cxx_runtime})
  target_link_libraries(zcopy INTERFACE ${runtime})
  set(ZCOPY_STATIC_RUNTIME ${runtime} PARENT_SCOPE)
endif()
