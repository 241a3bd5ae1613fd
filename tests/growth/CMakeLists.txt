ferry_test(growth_tests append_test.cu growth_test.cu parts_test.cu)
