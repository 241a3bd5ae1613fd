ferry_test(growth_tests growth_test.cu)
