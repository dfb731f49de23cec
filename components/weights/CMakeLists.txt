find_package(nlohmann_json REQUIRED)

add_library(zcopy_weights STATIC aligned_copy.cpp file_reader.cpp formats.cpp gguf.cpp
                                 safetensors.cpp tvm_files.cpp weights.cpp)
add_library(zcopy::weights ALIAS zcopy_weights)
target_include_directories(zcopy_weights PRIVATE ..)
target_link_libraries(zcopy_weights PUBLIC zcopy::loader
                                    PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_target_properties(zcopy_weights PROPERTIES EXPORT_NAME weights)
if(ZCOPY_INSTALL)
  install(TARGETS zcopy_weights EXPORT zcopy-targets)
endif()
