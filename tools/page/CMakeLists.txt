find_file(ZCOPY_CHART_JS chart.min.js PATH_SUFFIXES share/javascript/chart.js
          DOC "Chart.js 3.9, as one script")
if(NOT ZCOPY_CHART_JS)
  message(FATAL_ERROR "The command's pages need Chart.js. Install it, which on Debian is "
                      "libjs-chart.js, or set ZCOPY_CHART_JS to its script.")
endif()

# The texts that embedded.hpp declares.
file(READ ${ZCOPY_CHART_JS} chart)
foreach(name page.css common.js charts.js memory.js timeline.js advice.js findings.js)
  string(MAKE_C_IDENTIFIER ${name} variable)
  file(READ ${name} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
configure_file(embedded.cpp.in embedded.cpp @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)

add_library(zcopy_page STATIC page.cpp ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_include_directories(zcopy_page PUBLIC ..)
target_link_libraries(zcopy_page PUBLIC nlohmann_json::nlohmann_json)
