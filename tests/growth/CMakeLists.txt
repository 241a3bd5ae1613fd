ferry_test(growth_tests append_test.cu parallel_array_test.cu contents_test.cpp growth_test.cu parts_test.cu)
