#pragma once

#include <ferry/cuda.cuh>

#include "support/on_device.hpp"

#include <cstddef>

struct Row {
  int n;
  int* v;
};
FERRY_DESCRIBE(Row, (v, array(self.n)));

/// Where the GPU can reach ordinary memory (HMM or ATS), ferry has no host pointer to refuse.
#define SKIP_IF_GPU_REACHES_HOST() \
  if (test::gpu_reaches_host()) GTEST_SKIP() << "this GPU can reach all host memory"

namespace test {

inline bool gpu_reaches_host() {
  int reaches = 0;
  ferry::check(cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, 0));
  return reaches != 0;
}

/// By default, one that does not synchronise with the default stream.
struct own_stream {
  explicit own_stream(unsigned flags = cudaStreamNonBlocking) {
    ferry::check(cudaStreamCreateWithFlags(&handle, flags));
  }
  own_stream(const own_stream&) = delete;
  ~own_stream() { cudaStreamDestroy(handle); }
  operator cudaStream_t() const { return handle; }

  cudaStream_t handle = nullptr;
};

struct device_ints {
  explicit device_ints(std::size_t count) { ferry::check(cudaMalloc(&data, count * sizeof(int))); }
  device_ints(const device_ints&) = delete;
  ~device_ints() { cudaFree(data); }

  int* data = nullptr;
};

/// By default, long enough that work which is not ordered after this kernel overtakes it.
__device__ inline void spin_for(long long cycles = 40'000'000) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

}  // namespace test
