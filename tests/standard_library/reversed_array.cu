// Only optimised device code shows whether these are compiled rightly, so the check for deleted calls cannot tell.
#include <array>

__global__ void kernel(std::array<int, 4>* numbers, int* sum) { *sum = *numbers->rbegin() + numbers->rend()[-1]; }
