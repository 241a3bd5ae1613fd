ferry_test(core_tests rules_test.cu)
