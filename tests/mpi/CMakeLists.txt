if(NOT FERRY_WITH_MPI)
  return()
endif()

ferry_program(mpi_tests mpi_test.cpp)
target_include_directories(mpi_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mpi_tests PRIVATE ferry::mpi GTest::gtest)
target_compile_options(mpi_tests PRIVATE -O0)
ferry_mpi_test(mpi.three_ranks 3 mpi_tests)
