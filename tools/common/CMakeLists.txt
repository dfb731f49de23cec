# What the command, the tests and the benchmarks share. Nothing here is built unless they are.
add_library(zcopy_tools_common INTERFACE)
target_include_directories(zcopy_tools_common INTERFACE ..)
target_link_libraries(zcopy_tools_common INTERFACE zcopy::loader)
# The bindings pass cl_float and its kin, which carry an alignment attribute, to templates.
target_compile_options(zcopy_tools_common INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes>)
