# The layer that `zcopy check` and `zcopy advise` put into a program.
find_library(DW_LIBRARY dw REQUIRED)

add_library(zcopy_layer_headers INTERFACE)
target_include_directories(zcopy_layer_headers INTERFACE .. ${PROJECT_SOURCE_DIR}/include)
target_include_directories(zcopy_layer_headers SYSTEM INTERFACE ${OpenCL_INCLUDE_DIR})
target_link_libraries(zcopy_layer_headers INTERFACE ${CMAKE_DL_LIBS})

add_library(zcopy_layer_entry OBJECT ../common/layer_entry.cpp)
target_link_libraries(zcopy_layer_entry PUBLIC zcopy_layer_headers)

add_library(zcopy_check_records STATIC records.cpp ../check/report/report.cpp)
target_include_directories(zcopy_check_records PUBLIC ..)
target_link_libraries(zcopy_check_records PUBLIC nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ../advise/*.cpp ../check/*.cpp ../check/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(preload|records|report).cpp$")
add_library(zcopy_check MODULE ${sources})
target_link_libraries(zcopy_check PRIVATE zcopy_layer_entry zcopy_layer_headers zcopy_check_records
                                          ${DW_LIBRARY})
target_compile_definitions(zcopy_check PRIVATE ZCOPY_INSTRUMENT_FILE="libzcopy_instrument.so")
# xxHash would prefetch past the end of its input, which Linux notes as a touch of the next page.
target_compile_definitions(zcopy_check PRIVATE XXH_INLINE_ALL XXH_NO_PREFETCH)
target_include_directories(zcopy_check SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_options(zcopy_check PRIVATE LINKER:-z,nodelete)

add_library(zcopy_preload MODULE preload.cpp)
target_link_libraries(zcopy_preload PRIVATE zcopy_layer_headers)
target_compile_definitions(zcopy_preload PRIVATE ZCOPY_LAYER_FILE="libzcopy_check.so")
# Its dlsym needs optimisation, and it must not bring a C++ runtime into the program.
target_compile_options(zcopy_preload PRIVATE -O2 -fno-exceptions -fno-sanitize=all)
target_link_options(zcopy_preload PRIVATE -fno-sanitize=all LINKER:--as-needed,-Bsymbolic)
if(ZCOPY_INSTALL)
  install(TARGETS zcopy_check zcopy_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
