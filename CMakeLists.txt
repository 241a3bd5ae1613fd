cmake_minimum_required(VERSION 3.22)

file(STRINGS include/ferry/version.hpp ferry_version REGEX "^#define FERRY_VERSION_")
string(REGEX MATCHALL "[0-9]+" ferry_version "${ferry_version}")
list(JOIN ferry_version . ferry_version)
project(ferry VERSION ${ferry_version} LANGUAGES CXX
        DESCRIPTION "Moves C and C++ structures, with all that they point to, to a GPU and back")

include(cmake/options.cmake)
include(cmake/ferry-check-kernels.cmake)
include(cmake/targets.cmake)

add_subdirectory(src)

if(FERRY_INSTALL)
  include(cmake/install.cmake)
elseif(TARGET ferry_mpi)
  set_target_properties(ferry_mpi PROPERTIES EXCLUDE_FROM_ALL ON) # built only for a program that links it
endif()
if(FERRY_BUILD_TESTS)
  enable_testing()
endif()
if(FERRY_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(FERRY_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(FERRY_BUILD_BENCH)
  add_subdirectory(bench)
endif()
