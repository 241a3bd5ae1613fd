# The options, the languages that they bring in, and the flags of ferry's own targets.

if(NOT DEFINED FERRY_WITH_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(ferry_found_cuda ON)
endif()
option(FERRY_WITH_CUDA "Build the CUDA back end" ${ferry_found_cuda})

if(NOT DEFINED FERRY_WITH_MPI OR FERRY_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
option(FERRY_WITH_MPI "Build ferry::mpi" ${MPI_CXX_FOUND})

option(FERRY_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FERRY_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(FERRY_BUILD_BENCH "Build the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(FERRY_INSTALL "Install ferry along with this project" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(FERRY_WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code for the common data-centre GPUs, and PTX that any from Turing on can compile.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real)
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED)
endif()
if(FERRY_WITH_MPI)
  find_package(MPI REQUIRED COMPONENTS CXX)
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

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
  target_link_libraries(${target} PRIVATE ferry::ferry)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  if(NOT FERRY_WITH_CUDA)
    list(FILTER ARGN INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
