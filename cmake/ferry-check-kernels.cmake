# ferry_check_kernels(target) fails the target's build, with file and line, where its device code reaches a host
# function. nvcc would delete the code round that call, and says nothing if the caller is constexpr.
#
# The check wraps the compiler, so it sees each file with exactly its own flags.
function(ferry_check_kernels target)
  if(CMAKE_CUDA_COMPILER_ID STREQUAL "Clang") # which refuses such calls itself
    return()
  endif()
  get_property(launcher TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER)
  set_property(TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER
               bash ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check-kernels.sh ${launcher} --)
  # make compiles a file again when its flags change, but not when its launcher does.
  target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:FERRY_DETAIL_KERNELS_CHECKED>)
endfunction()
