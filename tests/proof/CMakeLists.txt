add_library(proof_support STATIC lazy_backend.cpp oracle.cpp specimen.cpp trial.cpp)
ferry_own_target(proof_support)
target_include_directories(proof_support PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(proof_support PUBLIC ferry::ferry)
target_compile_options(proof_support PRIVATE -Og)

ferry_test(property_tests failing_allocator.cpp property_test.cpp recount_trial.cpp world_trial.cpp)
target_link_libraries(property_tests PRIVATE proof_support)

ferry_test(fault_tests bad_input_test.cpp count_elsewhere_test.cpp fault_test.cpp parts_test.cpp raised_count_test.cpp
  spare_write_test.cpp)
target_link_libraries(fault_tests PRIVATE proof_support)

ferry_test(pull_tests pull_test.cpp tracking_test.cu)
target_link_libraries(pull_tests PRIVATE proof_support)

if(FERRY_WITH_CUDA)
  # Some measure the GPU's free memory, which other processes would change.
  ferry_test(cuda_corner_tests ALONE cuda_corner_test.cu)
endif()
