ferry_program(ferry_bench_mpi broadcast.cpp)
target_link_libraries(ferry_bench_mpi PRIVATE ferry::mpi)
