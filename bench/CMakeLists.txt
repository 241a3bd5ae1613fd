if(FERRY_WITH_MPI)
  add_subdirectory(mpi)
endif()

find_package(benchmark QUIET)
if(NOT FERRY_WITH_CUDA OR NOT benchmark_FOUND)
  message(STATUS "ferry_bench needs CUDA and Google Benchmark, and is left out")
  return()
endif()

ferry_program(ferry_bench
  flat.cpp harness.cpp main.cpp process_costs.cpp profile.cpp simulation_steps.cu small_calls.cu structures.cu
  targets.cpp variations.cu)
target_link_libraries(ferry_bench PRIVATE benchmark::benchmark CUDA::toolkit OpenMP::OpenMP_CXX)
target_compile_options(ferry_bench PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>)
target_compile_definitions(ferry_bench PRIVATE FERRY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(TARGET surface_area AND FERRY_LARGE_MODEL)
  target_compile_definitions(ferry_bench PRIVATE FERRY_BENCH_MODEL="${FERRY_LARGE_MODEL}")
  target_include_directories(ferry_bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_include_directories(ferry_bench SYSTEM PRIVATE ${ASSIMP_INCLUDE_DIR})
  target_link_libraries(ferry_bench PRIVATE ${ASSIMP_LIBRARY})
endif()
