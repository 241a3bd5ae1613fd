// Read back a fixed __device__ array that a kernel wrote.
#pragma once

#include <ferry/cuda.cuh>

#include <array>

namespace device_array {

__device__ int squares[100];

__global__ void fill() {
  const int i = static_cast<int>(threadIdx.x);
  squares[i] = i * i;
}

inline bool run() {
  ferry::launch({1, 100}, fill);
  const std::array<int, 100> result = ferry::symbol<squares>.read();

  for (int i = 0; i != 100; ++i) {
    if (result[i] != i * i) return false;
  }
  return true;
}

}  // namespace device_array
