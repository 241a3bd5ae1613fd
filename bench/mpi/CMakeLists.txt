if(NOT FERRY_WITH_MPI)
  return()
endif()

ferry_program(ferry_bench_mpi broadcast.cpp)
target_link_libraries(ferry_bench_mpi PRIVATE ferry::mpi)
