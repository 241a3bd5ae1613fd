ferry_test(inspecting_tests distant_classes_test.cpp fetch_test.cu report_test.cpp)
