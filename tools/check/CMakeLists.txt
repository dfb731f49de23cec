find_library(DW_LIBRARY dw REQUIRED)

add_library(zcopy_layer_entry OBJECT ../common/layer_entry.cpp)
target_include_directories(zcopy_layer_entry PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_include_directories(zcopy_layer_entry SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})

add_library(zcopy_check_records STATIC records.cpp)
target_include_directories(zcopy_check_records PUBLIC ..)
target_link_libraries(zcopy_check_records PUBLIC nlohmann_json::nlohmann_json)

add_library(zcopy_check MODULE
  command.cpp creation_hooks.cpp journal.cpp kernel_hooks.cpp layer.cpp map_hooks.cpp mirror.cpp
  object_hooks.cpp pending.cpp spans.cpp stack.cpp state.cpp sync_hooks.cpp transfer_hooks.cpp
  traps.cpp)
target_link_libraries(zcopy_check PRIVATE zcopy_layer_entry zcopy_check_records ${DW_LIBRARY})
target_link_options(zcopy_check PRIVATE LINKER:-z,nodelete)
if(ZCOPY_INSTALL)
  install(TARGETS zcopy_check DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
