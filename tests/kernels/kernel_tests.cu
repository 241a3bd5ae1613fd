#include "launch_tests.cuh"
#include "pointer_check_tests.cuh"
#include "symbol_tests.cuh"
