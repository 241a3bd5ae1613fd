add_library(ferry)
add_library(ferry::ferry ALIAS ferry)
ferry_own_target(ferry)
set_target_properties(ferry PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(ferry PUBLIC $<$<NOT:$<CXX_COMPILER_ID:>>:cxx_std_20>) # a parent may enable only CUDA
# Merging narrow loads into wide ones stalls the planner, which reads records that it has only just written.
target_compile_options(ferry PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-semantic-interposition -fno-tree-slp-vectorize>)

# An installed package applies these for itself.
include(${PROJECT_SOURCE_DIR}/cmake/ferry-cuda-usage.cmake)
add_library(ferry_cuda_flags INTERFACE)
ferry_cuda_usage(ferry_cuda_flags ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ferry PUBLIC $<BUILD_INTERFACE:ferry_cuda_flags>)

target_include_directories(ferry
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
target_link_libraries(ferry PRIVATE $<BUILD_INTERFACE:Threads::Threads> ${CMAKE_DL_LIBS})

foreach(folder IN ITEMS support core describe device walk plan archive transfer fetch mirror launch)
  add_subdirectory(${folder})
endforeach()
if(FERRY_WITH_MPI)
  add_subdirectory(mpi)
endif()
