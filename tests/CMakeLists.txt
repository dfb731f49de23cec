find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)
if(CMAKE_CROSSCOMPILING)
  # Debian's googletest package has the sources, for building with other compilers.
  set(ZCOPY_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source folder")
  add_library(gmock STATIC ${ZCOPY_GOOGLETEST_SOURCE}/googletest/src/gtest-all.cc
                           ${ZCOPY_GOOGLETEST_SOURCE}/googlemock/src/gmock-all.cc)
  foreach(part googletest googlemock)
    target_include_directories(gmock SYSTEM PUBLIC ${ZCOPY_GOOGLETEST_SOURCE}/${part}/include
                                            PRIVATE ${ZCOPY_GOOGLETEST_SOURCE}/${part})
  endforeach()
  target_compile_options(gmock PRIVATE -O0 -w)
  add_library(GTest::gmock ALIAS gmock)
else()
  find_package(GTest REQUIRED)
endif()

add_library(test_support STATIC support/fixture.cpp support/main.cpp support/routes.cpp
                                support/run_tests.cpp support/system.cpp)
set_source_files_properties(support/main.cpp support/system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC zcopy_tools_common GTest::gmock Threads::Threads)
# Optimising the tests themselves only slows the build.
target_compile_options(test_support PUBLIC -O0)

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support ${CMAKE_DL_LIBS})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS conformance/*.cpp)
add_test_program(conformance_tests ${sources} adapters/dlpack_test.cpp)

file(GLOB sources CONFIGURE_DEPENDS model/*.cpp)
add_test_program(model_test ${sources})
target_link_libraries(model_test PRIVATE CLI11::CLI11)

# The tests run on PoCL's CPU device, in configurations that are sets of environment variables. The
# leak checker sometimes crashes on its guess at the thread-local storage of a loaded driver, and
# LLVM replaces the signal stack that the sanitizer would free as a thread ends.
set(common ZCOPY_DEVICE=pocl ASAN_OPTIONS=intercept_tls_get_addr=0:use_sigaltstack=0
           "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/lsan.txt")
set(in_place "ZCOPY_TEST_PLACEMENT=in place")
set(staged ZCOPY_TEST_PLACEMENT=staged ZCOPY_FORCE_STAGING=1)
set(in_order_only --gtest_filter=-*OutOfOrder:*out_of_order)
# A busy machine could reach the default limit, and a step would then count as hung.
set(selftest selftest --step-seconds 600)

function(add_test_in configuration name program)
  if(TARGET ${program})
    set(program $<TARGET_FILE:${program}>)
  endif()
  add_test(NAME ${name}.${configuration} COMMAND ${${configuration}_launcher} ${program} ${ARGN})
  set_tests_properties(${name}.${configuration} PROPERTIES ENVIRONMENT "${common};${${configuration}}")
endfunction()

if(CMAKE_CROSSCOMPILING)
  include(Emulated.cmake)
else()
  include(Native.cmake)
endif()
