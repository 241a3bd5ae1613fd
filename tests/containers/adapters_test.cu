// The parts are headers because each file costs nvcc several seconds.
#include "containers/lookup_tests.cuh"
#include "containers/shared_tests.cuh"
#include "containers/wrapper_tests.cuh"
