ferry_test(clone_tests fetch_test.cu report_test.cpp)
