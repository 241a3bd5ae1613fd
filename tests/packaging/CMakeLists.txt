# Each public header compiles alone, with no warning.
file(GLOB headers RELATIVE ${PROJECT_SOURCE_DIR}/include CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/ferry/*.*)
set(common -std=c++20 -I${PROJECT_SOURCE_DIR}/include)
foreach(header IN LISTS headers)
  get_filename_component(name ${header} NAME_WE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/alone/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <${header}>\n")
  set(command ${CMAKE_CXX_COMPILER} ${common} -fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror ${source})
  if(name STREQUAL "mpi")
    if(NOT FERRY_WITH_MPI)
      continue()
    endif()
    list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
    list(APPEND command ${mpi_includes})
  elseif(header MATCHES "\\.cuh$")
    if(NOT FERRY_WITH_CUDA)
      continue()
    endif()
    # -Wpedantic objects to nvcc's own line markers.
    set(command ${CMAKE_CUDA_COMPILER} ${common} -x cu --expt-relaxed-constexpr -Werror=all-warnings
                -Xcompiler=-Wall,-Wextra,-Wshadow,-Werror -c ${source} -o ${source}.o)
  endif()
  add_test(NAME header_alone.${name} COMMAND ${command})
  set_tests_properties(header_alone.${name} PROPERTIES LABELS compiler)
endforeach()

# A project outside the checkout gets ferry in each supported way, and runs a mirror.
if(NOT FERRY_INSTALL)
  return()
endif()
set(environment
  FERRY_SOURCE=${PROJECT_SOURCE_DIR} FERRY_BUILD=${PROJECT_BINARY_DIR} FERRY_LIBDIR=${CMAKE_INSTALL_LIBDIR}
  FERRY_VERSION=${PROJECT_VERSION} WITH_CUDA=$<BOOL:${FERRY_WITH_CUDA}> WITH_MPI=$<TARGET_EXISTS:ferry_mpi>
  CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} CXX=${CMAKE_CXX_COMPILER} CUDAARCHS=75)
if(FERRY_WITH_CUDA)
  list(APPEND environment CUDACXX=${CMAKE_CUDA_COMPILER})
endif()
foreach(way IN ITEMS moved_install cpack_archive pkg_config fetch_content subdirectory)
  add_test(NAME packaging.${way} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh ${way})
  set_tests_properties(packaging.${way} PROPERTIES
    LABELS packaging ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 900 COST 30)
endforeach()
