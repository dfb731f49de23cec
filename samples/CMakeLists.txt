find_package(Threads REQUIRED)
find_library(CLBLAST_LIBRARY clblast REQUIRED)

add_executable(sample_minimal_c minimal.c)
target_link_libraries(sample_minimal_c PRIVATE zcopy::zcopy)
if(ZCOPY_SANITIZE)
  # Clang links the sanitizers' C++ part, which the library needs, only into C++ programs.
  set_target_properties(sample_minimal_c PROPERTIES LINKER_LANGUAGE CXX)
endif()
set(samples sample_minimal_c)

add_library(sample_main STATIC main.cpp)
target_link_libraries(sample_main PUBLIC zcopy::zcopy Threads::Threads)
target_compile_definitions(sample_main PUBLIC CL_USE_DEPRECATED_OPENCL_1_2_APIS)
foreach(name minimal tutorial buffers dense_layer frame_ring runtime pipeline streams devices opencv_input)
  add_executable(sample_${name} ${name}.cpp)
  target_link_libraries(sample_${name} PRIVATE sample_main)
  list(APPEND samples sample_${name})
endforeach()
target_link_libraries(sample_dense_layer PRIVATE ${CLBLAST_LIBRARY})
target_link_libraries(sample_opencv_input PRIVATE opencv_for_zcopy)

set(ZCOPY_SAMPLES ${samples} PARENT_SCOPE)
