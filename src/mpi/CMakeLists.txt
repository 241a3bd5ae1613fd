add_library(ferry_mpi exchange.cpp)
add_library(ferry::mpi ALIAS ferry_mpi)
ferry_own_target(ferry_mpi)
set_target_properties(ferry_mpi PROPERTIES
  EXPORT_NAME mpi
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(ferry_mpi PRIVATE ..)
# The library uses only MPI's C interface. Whether a program has the C++ one is its own choice.
target_compile_definitions(ferry_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(ferry_mpi PUBLIC ferry MPI::MPI_CXX)

# ferry_mpi_test(name ranks target argument...) runs a program on that many ranks of this machine. Open MPI's defaults
# would refuse to in a container: as root, or with more ranks than cores.
function(ferry_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
                                $<TARGET_FILE:${target}> ${MPIEXEC_POSTFLAGS} ${ARGN})
  set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
                  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS mpi SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()
