// What must fail to build, although nvcc alone would only warn of it, or say nothing. CASE chooses the kernel.
#include <algorithm>
#include <map>
#include <vector>

__host__ __device__ inline void sort_stably(std::vector<int>& numbers) {
  std::stable_sort(numbers.begin(), numbers.end());
}

#if CASE == 1
__global__ void kernel(std::vector<int>* numbers) { sort_stably(*numbers); }
#else
__global__ void kernel(const std::map<int, int>* map, long* count) { *count = std::ssize(*map); }
#endif
