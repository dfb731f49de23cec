find_package(nlohmann_json REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp cache/*.cpp formats/*.cpp)
add_library(zcopy_weights STATIC ${sources} system/${ZCOPY_SYSTEM}.cpp)
add_library(zcopy::weights ALIAS zcopy_weights)
set_source_files_properties(system/${ZCOPY_SYSTEM}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(zcopy_weights PRIVATE ..)
target_include_directories(zcopy_weights SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(zcopy_weights PUBLIC zcopy::loader
                                    PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                    INTERFACE ${ZCOPY_CXX_RUNTIME})
set_target_properties(zcopy_weights PROPERTIES EXPORT_NAME weights)
if(ZCOPY_INSTALL)
  install(TARGETS zcopy_weights EXPORT zcopy-targets)
endif()
