if(FERRY_WITH_CUDA)
  ferry_program(mistakes main.cu)
  ferry_example_test(mistakes)
endif()
