// Give a kernel a struct that holds a pointer: by pointer, by value, and through a __constant__ variable.
#pragma once

#include <ferry/cuda.cuh>

#include <vector>

struct Numbers {
  int n;
  int* values;
};
FERRY_DESCRIBE(Numbers, (values, array(self.n)));

namespace pointer_member {

__constant__ Numbers shared_numbers;

__global__ void by_pointer(Numbers* numbers) { numbers->values[threadIdx.x] += 1; }
__global__ void by_value(Numbers numbers) { numbers.values[threadIdx.x] += 10; }
__global__ void by_symbol() { shared_numbers.values[threadIdx.x] += 100; }

inline bool run() {
  std::vector<int> values{1000, 2000, 3000};
  Numbers numbers{3, values.data()};

  ferry::launch({1, numbers.n}, by_pointer, ferry::inout(numbers));
  ferry::launch({1, numbers.n}, by_value, ferry::inout(numbers));

  ferry::mirror m(numbers, ferry::symbol<shared_numbers>);
  ferry::launch({1, numbers.n}, by_symbol);
  m.pull();

  return values == std::vector{1111, 2111, 3111} && numbers.values == values.data();
}

}  // namespace pointer_member
