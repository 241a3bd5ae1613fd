ferry_test(clone_tests distant_classes_test.cpp fetch_test.cu report_test.cpp)
