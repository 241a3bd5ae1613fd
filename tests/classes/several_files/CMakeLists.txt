# The same program twice: with each .cu file a module of its own, and with the two linked into one.
add_library(several_files_tests OBJECT several_files_test.cpp)
ferry_own_target(several_files_tests)
target_include_directories(several_files_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(several_files_tests PRIVATE ferry::ferry GTest::gtest)

foreach(linkage IN ITEMS separate linked)
  ferry_program(${linkage}_modules_tests first.cu second.cu)
  target_link_libraries(${linkage}_modules_tests PRIVATE several_files_tests GTest::gtest_main)
  gtest_discover_tests(${linkage}_modules_tests TEST_PREFIX ${linkage}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()
set_target_properties(linked_modules_tests PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
