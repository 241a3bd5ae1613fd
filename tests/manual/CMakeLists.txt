# The code that the manual quotes, and the check that it quotes nothing else.
ferry_test(manual_tests changing_test.cpp describing_test.cpp mirrors_test.cpp pages_test.cpp)
target_compile_definitions(manual_tests PRIVATE FERRY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(FERRY_WITH_CUDA)
  ferry_test(fit_in_tests fit_in_test.cu)
endif()
