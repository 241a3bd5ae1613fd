#pragma once

#include "fixtures.cuh"

namespace allocating {

__global__ void increment(int* value) { ++*value; }

TEST(CudaMalloc, GivesAlignedMemoryThatCanBeShared) {
  SKIP_WITHOUT_GPU();
  for (const std::size_t alignment : {4, 1 << 16}) {
    int value = 1;
    const test::device_ints misaligns_the_next(1);
    int* on_device = nullptr;
    {
      ferry::mirror m(&value, ferry::one().aligned(alignment), {.memory = &ferry::cuda_malloc});
      on_device = m.get();
      EXPECT_EQ(test::address(on_device) % alignment, 0U);
      cudaIpcMemHandle_t handle;
      EXPECT_EQ(cudaIpcGetMemHandle(&handle, on_device), cudaSuccess);
      ferry::launch({1, 1}, increment, m);
      m.pull();
    }
    EXPECT_EQ(value, 2);
    cudaPointerAttributes afterwards{};
    ferry::check(cudaPointerGetAttributes(&afterwards, on_device));
    EXPECT_EQ(afterwards.type, cudaMemoryTypeUnregistered);
  }
  EXPECT_EQ(ferry::cuda_malloc.allocate(nullptr, std::size_t{1} << 50U, 256), nullptr);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(CudaMalloc, IsRefusedForTheHostDevice) {
  SKIP_WITHOUT_GPU();
  int value = 1;
  EXPECT_FERRY_ERROR(bad_pointer, "", ferry::mirror m(value, {.device = ferry::host, .memory = &ferry::cuda_malloc}));
}

}  // namespace allocating
