if(FERRY_WITH_CUDA)
  ferry_program(inspecting inspecting.cu)
  ferry_example_test(inspecting)
endif()
