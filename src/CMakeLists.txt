# docs/internals.md describes the folders. Each includes only those before it.
set(sources)
foreach(folder base system system/${ZCOPY_SYSTEM} opencl driver memory routes workspace ownership
               storage buffer copy frame stream io tune pipeline selftest api)
  file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(APPEND sources ${found})
  # The units of a unity build. The system's headers stay apart from the rest.
  if(folder MATCHES "^system/")
    set(unit system)
  elseif(folder MATCHES "^(ownership|storage|buffer)$")
    set(unit storage)
  elseif(folder MATCHES "^(copy|frame|stream|io)$")
    set(unit upper)
  elseif(folder MATCHES "^(tune|pipeline|selftest|api)$")
    set(unit api)
  else()
    set(unit lower)
  endif()
  set_source_files_properties(${found} PROPERTIES UNITY_GROUP ${unit})
endforeach()
add_library(zcopy ${sources})
add_library(zcopy::zcopy ALIAS zcopy)

# The same library for a program that must start where there is no OpenCL.
add_library(zcopy_loader STATIC forward/forward.cpp)
add_library(zcopy::loader ALIAS zcopy_loader)
add_dependencies(zcopy_loader zcopy)
target_link_libraries(zcopy_loader INTERFACE $<TARGET_LINKER_FILE:zcopy::zcopy>)
set_target_properties(zcopy_loader PROPERTIES EXPORT_NAME loader)

foreach(target zcopy zcopy_loader)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE .)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${OpenCL_INCLUDE_DIR}>)
  target_compile_definitions(${target} PRIVATE CL_USE_DEPRECATED_OPENCL_1_0_APIS
    CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS
    CL_USE_DEPRECATED_OPENCL_2_2_APIS)
endforeach()
if(NOT MSVC)
  target_compile_options(zcopy PRIVATE -Wconversion -Wno-sign-conversion)
endif()
set_target_properties(zcopy PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                       DEFINE_SYMBOL ZCOPY_BUILDING_DLL UNITY_BUILD_MODE GROUP)

# zcopy itself finds OpenCL at run time. This is for the program's own calls.
if(ZCOPY_LINK_OPENCL)
  target_link_libraries(zcopy INTERFACE OpenCL::OpenCL)
endif()

# The system's libraries by plain name, so that the installed package has nothing more to find.
set(runtime ${CMAKE_DL_LIBS})
if(NOT ANDROID AND NOT MSVC)
  list(APPEND runtime pthread)
endif()
if(BUILD_SHARED_LIBS)
  target_link_libraries(zcopy PRIVATE ${runtime})
else()
  list(APPEND runtime ${ZCOPY_CXX_RUNTIME})
  target_link_libraries(zcopy INTERFACE ${runtime})
  target_link_libraries(zcopy_loader INTERFACE ${runtime})
  set(ZCOPY_STATIC_RUNTIME ${runtime} PARENT_SCOPE)
endif()
if(BUILD_SHARED_LIBS AND NOT WIN32)
  # nodelete: a driver may run zcopy's callbacks after dlclose.
  target_link_options(zcopy PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                    LINKER:-z,nodelete)
  set_target_properties(zcopy PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
