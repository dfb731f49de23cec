# The library with which the checker rewrites kernels. Clang is linked into it and hidden, since a
# driver may bring another LLVM into the same process.
find_program(LLVM_CONFIG NAMES llvm-config-15)
if(NOT LLVM_CONFIG)
  message(FATAL_ERROR "The checker needs Clang 15's libraries. Install libclang-15-dev and "
                      "llvm-15-dev, or set ZCOPY_BUILD_TOOLS=OFF.")
endif()
function(ask_llvm variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND ${answer})
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_llvm(llvm_headers --includedir)
ask_llvm(llvm_folder --libdir)
ask_llvm(llvm_version --version)
ask_llvm(llvm_libraries --link-static --libfiles option frontendopenmp profiledata windowsdriver)
set(clang_libraries Frontend Driver Parse Serialization Sema Edit Analysis ASTMatchers AST Lex Basic
                    Support)
list(TRANSFORM clang_libraries REPLACE .+ ${llvm_folder}/libclang\\0.a)

# The texts that embedded.hpp declares.
set(clang_headers ${llvm_folder}/clang/${llvm_version}/include)
file(READ ${clang_headers}/opencl-c-base.h base_header)
file(READ ${clang_headers}/opencl-c.h full_header)
file(READ runtime.cl runtime)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runtime.cl)
configure_file(embedded.cpp.in embedded.cpp @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zcopy_instrument MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
target_include_directories(zcopy_instrument PRIVATE ..)
target_include_directories(zcopy_instrument SYSTEM PRIVATE ${llvm_headers})
# Its time goes to Clang's libraries, whose inline functions a sanitizer would compile otherwise.
target_compile_options(zcopy_instrument PRIVATE -O0 -fno-sanitize=all)
target_link_libraries(zcopy_instrument PRIVATE ${clang_libraries} ${llvm_libraries} z tinfo)
target_link_options(zcopy_instrument PRIVATE -s -fno-sanitize=all
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections,--as-needed,-z,defs)
if(ZCOPY_INSTALL)
  install(TARGETS zcopy_instrument DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
