# The flags of ferry's own targets.

# Warnings for ferry's own targets. CMAKE_COMPILE_WARNING_AS_ERROR makes them errors.
function(ferry_own_target target)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wpedantic -Wshadow>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # At -O3, g++ 12 sees an impossible overlap in "x" + std::string.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
  endif()
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # A program's files stay apart: their described types are global, and some tests are about having several files.
  get_target_property(type ${target} TYPE)
  if(type MATCHES "EXECUTABLE|OBJECT_LIBRARY")
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  endif()
endfunction()

# A test, example or benchmark. Without CUDA its .cu files are compiled as C++.
function(ferry_program target)
  add_executable(${target} ${ARGN})
  ferry_own_target(${target})
  target_link_libraries(${target} PRIVATE ferry::ferry)
  ferry_check_kernels(${target})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  if(NOT FERRY_WITH_CUDA)
    list(FILTER ARGN INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
