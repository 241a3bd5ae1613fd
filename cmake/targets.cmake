# The flags of ferry's own targets.

# Warnings for ferry's own targets. CMAKE_COMPILE_WARNING_AS_ERROR makes them errors.
function(ferry_own_target target)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wpedantic -Wshadow>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
endfunction()

# A test, example or benchmark. Without CUDA its .cu files are compiled as C++.
function(ferry_program target)
  add_executable(${target} ${ARGN})
  ferry_own_target(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF) # described types are global, so their names would clash
  target_link_libraries(${target} PRIVATE ferry::ferry)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  if(NOT FERRY_WITH_CUDA)
    list(FILTER ARGN INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
