# Layers, each of which includes only those below it.
add_library(zcopy
  api/boundary.cpp api/buffer_api.cpp api/io_api.cpp api/names.cpp api/workspace_api.cpp
  api/copy_api.cpp api/import_api.cpp api/pointer_api.cpp api/pipeline_api.cpp
  api/stream_api.cpp api/transfer_api.cpp

  pipeline/overlapped.cpp pipeline/pipeline.cpp

  io/binding.cpp io/io_bindings.cpp io/io_runs.cpp

  stream/pool.cpp stream/transfer.cpp

  buffer/buffer.cpp buffer/claims.cpp buffer/storage.cpp buffer/storage_maps.cpp
  buffer/storage_runs.cpp buffer/storage_views.cpp buffer/copy.cpp buffer/requests.cpp

  workspace/choice.cpp workspace/workspace.cpp

  memory/cl_memory.cpp memory/host_block.cpp memory/host_memory.cpp memory/probe.cpp
  memory/system_linux.cpp memory/file.cpp memory/image_memory.cpp memory/route.cpp
  memory/arm_route.cpp memory/driver_routes.cpp memory/host_routes.cpp memory/khr_route.cpp
  memory/pointer_routes.cpp memory/svm_buffer_route.cpp
  memory/qcom_route.cpp memory/parallel_copy.cpp memory/pinned.cpp

  opencl/device.cpp opencl/error.cpp opencl/fork.cpp opencl/queue.cpp opencl/selection.cpp
  opencl/trace.cpp)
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
  target_link_libraries(zcopy PRIVATE ${runtime})
else()
  # A C program's linker does not add the C++ runtime by itself.
  set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+.*|m)$")
  list(APPEND runtime ${cxx_runtime})
  target_link_libraries(zcopy INTERFACE ${runtime})
  set(ZCOPY_STATIC_RUNTIME ${runtime} PARENT_SCOPE)
endif()
