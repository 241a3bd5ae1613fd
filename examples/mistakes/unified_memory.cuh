// Mix host pointers with ones that the GPU can already reach, and put a whole image in Unified Memory.
#pragma once

#include <ferry/cuda.cuh>

#include <cstddef>
#include <memory>
#include <vector>

struct Filter {
  int n;
  float* weights;  // on the host
  float* samples;  // from cudaMallocManaged or cudaMalloc
};
FERRY_DESCRIBE(Filter, (weights, array(self.n)), (samples, keep()));

namespace unified_memory {

__global__ void count_up(float* samples) { samples[threadIdx.x] = static_cast<float>(threadIdx.x + 1); }
__global__ void apply(Filter* filter) { filter->weights[threadIdx.x] *= filter->samples[threadIdx.x]; }

inline bool run_mixed(bool managed) {
  float* samples = nullptr;
  ferry::check(managed ? cudaMallocManaged(&samples, 3 * sizeof(float)) : cudaMalloc(&samples, 3 * sizeof(float)));
  const std::unique_ptr<float, cudaError_t (*)(void*)> owner(samples, &cudaFree);
  std::vector<float> weights{10, 20, 30};

  Filter filter{3, weights.data(), samples};
  ferry::launch({1, filter.n}, count_up, filter.samples);
  ferry::launch({1, filter.n}, apply, ferry::inout(filter));

  return weights == std::vector<float>{10, 40, 90} && filter.samples == samples;
}

struct managed_memory {
  void* allocate(ferry::stream, std::size_t size, std::size_t /*alignment*/) {
    void* block = nullptr;
    ferry::check(cudaMallocManaged(&block, size));  // aligned to 256 bytes
    return block;
  }
  void deallocate(ferry::stream on, void* block, std::size_t, std::size_t) {
    ferry::sync(on);
    ferry::check(cudaFree(block));
  }
};

inline bool run_managed_image() {
  std::vector<float> values(3);

  managed_memory managed;
  ferry::mirror m(values.data(), ferry::array(values.size()), {.memory = &managed});
  ferry::launch({1, values.size()}, count_up, m);
  ferry::sync();
  const float last = m.get()[2];  // the CPU can read this image

  m.pull();
  return last == 3 && values == std::vector<float>{1, 2, 3};
}

}  // namespace unified_memory
