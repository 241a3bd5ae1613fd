// Built for compute capability 7.5 alone, with no PTX, so that no later GPU can load it.
__device__ int stranded_variable;
__global__ void stranded_kernel() { ++stranded_variable; }

const void* stranded_shadow() { return &stranded_variable; }
