ferry_test(adapter_tests adapters_test.cu)

if(FERRY_WITH_MPI)
  ferry_program(containers_over_mpi over_mpi.cpp)
  target_include_directories(containers_over_mpi PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(containers_over_mpi PRIVATE ferry::mpi GTest::gtest)
  ferry_mpi_test(mpi.containers 2 containers_over_mpi)
endif()
