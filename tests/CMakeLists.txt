find_package(GTest REQUIRED)
include(GoogleTest)

# Unoptimised test code compiles in half the time. The library keeps the build type's flags, and so does device code.
foreach(language IN ITEMS CXX CUDA)
  foreach(type IN ITEMS RELEASE RELWITHDEBINFO MINSIZEREL)
    string(REGEX REPLACE "(^| )-O[^ ]*" "" CMAKE_${language}_FLAGS_${type} "${CMAKE_${language}_FLAGS_${type}}")
  endforeach()
endforeach()

# ccache and its like cannot cache what uses a precompiled header.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  file(CONFIGURE OUTPUT test_headers.cpp CONTENT "int main() {}\n")
  ferry_program(test_headers ${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp)
  target_link_libraries(test_headers PRIVATE GTest::gtest)
  target_precompile_headers(test_headers PRIVATE <ferry/ferry.hpp> <gtest/gtest.h>)
endif()

# ferry_test(name [ALONE] source...) makes one GoogleTest program. Without CUDA its .cu files are compiled as C++.
# With ALONE, no other test runs beside one of its tests.
function(ferry_test name)
  cmake_parse_arguments(test ALONE "" "" ${ARGN})
  ferry_program(${name} ${test_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  if(TARGET test_headers)
    target_precompile_headers(${name} REUSE_FROM test_headers)
    # A file with flags of its own reads the headers as text.
    target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-error=invalid-pch>)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 300 LABELS ${name} RUN_SERIAL ${test_ALONE})
endfunction()

# ferry_must_not_compile(source [CXX_ONLY|NVCC_ONLY]) checks a file's marked mistakes under the C++ compiler and nvcc.
function(ferry_must_not_compile source)
  get_filename_component(name ${source} NAME_WE)
  set(common -std=c++20 -I${PROJECT_SOURCE_DIR}/include)
  set(cxx ${CMAKE_CXX_COMPILER} ${common} -x c++ -fsyntax-only)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    list(APPEND cxx -ferror-limit=0)
  endif()
  set(nvcc ${CMAKE_CUDA_COMPILER} ${common} -x cu --expt-relaxed-constexpr -Xcudafe --error_limit=1000 -cuda
           -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.ii)
  if(NOT "NVCC_ONLY" IN_LIST ARGN)
    list(APPEND compilers cxx)
  endif()
  if(FERRY_WITH_CUDA AND NOT "CXX_ONLY" IN_LIST ARGN)
    list(APPEND compilers nvcc)
  endif()
  foreach(compiler IN LISTS compilers)
    add_test(NAME must_not_compile.${name}.${compiler}
             COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${${compiler}}" -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${source}
                     -P ${PROJECT_SOURCE_DIR}/tests/support/must_not_compile.cmake)
    set_tests_properties(must_not_compile.${name}.${compiler} PROPERTIES LABELS compiler)
  endforeach()
endfunction()

add_subdirectory(classes)
add_subdirectory(inspecting)
add_subdirectory(containers)
add_subdirectory(core)
add_subdirectory(growth)
add_subdirectory(kernels)
add_subdirectory(layering)
add_subdirectory(linking)
add_subdirectory(manual)
add_subdirectory(mpi)
add_subdirectory(packaging)
add_subdirectory(process)
add_subdirectory(proof)
add_subdirectory(standard_library)
