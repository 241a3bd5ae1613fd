ferry_program(demo demo.cu)
ferry_example_test(demo)
