ferry_test(mutex_tests mutex_on_host_test.cpp)

if(FERRY_WITH_CUDA)
  add_library(other_architecture OBJECT other_architecture.cu)
  ferry_own_target(other_architecture)
  set_target_properties(other_architecture PROPERTIES CUDA_ARCHITECTURES 75-real)

  # The tests of a launch and of a symbol share one translation unit, because nvcc is slow to start.
  ferry_test(kernel_tests kernel_tests.cu)
  target_link_libraries(kernel_tests PRIVATE other_architecture)

  ferry_must_not_compile(kernel_mistakes.cu NVCC_ONLY)
  ferry_must_not_compile(root_mistakes.cu NVCC_ONLY)
endif()
