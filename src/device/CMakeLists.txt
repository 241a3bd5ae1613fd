target_sources(ferry PRIVATE
  code_map.cpp
  device_context.cpp
  host/host_backend.cpp
  staging.cpp
  suspects.cpp)

if(FERRY_WITH_CUDA)
  target_sources(ferry PRIVATE
    cuda/callback_thread.cpp
    cuda/context_switch.cpp
    cuda/copy_pieces.cu
    cuda/cuda_backend.cpp
    cuda/cuda_driver.cpp
    cuda/cuda_malloc.cpp
    cuda/cuda_status.cpp
    cuda/differences.cu
    cuda/kernel_heap.cu)
  target_compile_definitions(ferry PRIVATE FERRY_WITH_CUDA)
  set_target_properties(ferry PROPERTIES CUDA_RUNTIME_LIBRARY None)
  target_link_libraries(ferry PRIVATE CUDA::${ferry_cuda_runtime})
else()
  target_sources(ferry PRIVATE host/without_cuda.cpp)
endif()
