add_library(ferry
  backend/host_backend.cpp
  mirror/handle.cpp
  mirror/image.cpp
  mirror/inbox.cpp
  mirror/ledger.cpp
  mirror/part.cpp
  mirror/receiver.cpp
  mirror/report.cpp
  mirror/shape_referee.cpp
  mirror/slot_translator.cpp
  mirror/whole.cpp
  plan/blocks.cpp
  plan/discover.cpp
  plan/evaluator.cpp
  plan/frame_recorder.cpp
  plan/frame_visitor.cpp
  plan/header_support.cpp
  plan/layout.cpp
  plan/patches.cpp
  plan/path.cpp
  plan/plan.cpp
  plan/replay.cpp
  plan/segments.cpp
  plan/shape_buckets.cpp
  plan/summary.cpp
  plan/tracer.cpp
  plan/vtables.cpp
  support/error.cpp
  support/machine.cpp
  support/page_cache.cpp
  support/parallel.cpp
  support/text.cpp
  transfer/channel.cpp
  transfer/code_map.cpp
  transfer/copy_bytes.cpp
  transfer/engine.cpp
  transfer/route.cpp
  transfer/slice_copy.cpp
  transfer/staging.cpp)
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
ferry_cuda_usage(ferry_cuda_flags)
target_link_libraries(ferry PUBLIC $<BUILD_INTERFACE:ferry_cuda_flags>)

target_include_directories(ferry
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
target_link_libraries(ferry PRIVATE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX> $<BUILD_INTERFACE:Threads::Threads> ${CMAKE_DL_LIBS})

if(FERRY_WITH_CUDA)
  target_sources(ferry PRIVATE
    backend/callback_thread.cpp
    backend/copy_pieces.cu
    backend/cuda_backend.cpp
    backend/cuda_driver.cpp
    backend/cuda_malloc.cpp
    backend/cuda_status.cpp
    backend/kernel_heap.cu)
  target_compile_definitions(ferry PRIVATE FERRY_WITH_CUDA)
  set_target_properties(ferry PROPERTIES CUDA_RUNTIME_LIBRARY None)
  target_link_libraries(ferry PRIVATE CUDA::${ferry_cuda_runtime})
else()
  target_sources(ferry PRIVATE backend/without_cuda.cpp)
endif()

add_subdirectory(clone)
add_subdirectory(launch)
if(FERRY_WITH_MPI)
  add_subdirectory(mpi)
endif()
