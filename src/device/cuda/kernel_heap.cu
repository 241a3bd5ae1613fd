#include "device/cuda/kernel_heap.hpp"

#include "device/cuda/cuda_status.hpp"

#include <cuda_runtime.h>

namespace ferry::detail {
namespace {

/// The heap is larger than its limit by its own bookkeeping.
constexpr std::size_t heap_slack = 16 * mib;

__global__ void sample_heap(address* answer) {
  void* byte = malloc(1);
  *answer = reinterpret_cast<address>(byte);
  free(byte);
}

}  // namespace

heap_location locate_kernel_heap(stream on, address* answer) {
  const char* const doing = "looking for the kernels' heap";
  std::size_t limit = 0;
  void* arguments[] = {&answer};
  require(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), doing);
  require(cudaLaunchKernel(sample_heap, 1, 1, arguments, 0, on), doing);
  require(cudaStreamSynchronize(on), doing);
  if (*answer == 0) return {everything, {}};
  const std::size_t reach = limit + limit / 8 + heap_slack;
  return {{*answer - std::min(*answer, reach), *answer + reach}, {*answer, *answer + 1}};
}

}  // namespace ferry::detail
