#include "device/cuda/find_nonzero.hpp"

#include <cuda_runtime.h>

namespace ferry::detail {
namespace {

constexpr unsigned threads_per_scan = 32;  // one warp
constexpr unsigned scans_per_block = 8;

/// Reads only those of the 16 aligned bytes at `word` that lie in `[begin, end)`.
__device__ bool has_nonzero(address word, address begin, address end) {
  if (word >= begin && word + sizeof(uint4) <= end) {
    const uint4 value = *reinterpret_cast<const uint4*>(word);
    return (value.x | value.y | value.z | value.w) != 0;
  }
  for (address byte = max(word, begin); byte < min(word + sizeof(uint4), end); ++byte) {
    if (*reinterpret_cast<const char*>(byte) != 0) return true;
  }
  return false;
}

__global__ void find_nonzero(zero_scan* scans, std::size_t count) {
  const std::size_t index = std::size_t{blockIdx.x} * scans_per_block + threadIdx.x / threads_per_scan;
  if (index >= count) return;
  const unsigned lane = threadIdx.x % threads_per_scan;
  const address begin = scans[index].bytes.begin;
  const address end = scans[index].bytes.end;
  std::uint64_t found = 0;
  for (address word = begin - begin % sizeof(uint4) + lane * sizeof(uint4); word < end;
       word += threads_per_scan * sizeof(uint4)) {
    if (has_nonzero(word, begin, end)) found |= std::uint64_t{1} << (word % zero_scan::window / zero_scan::granule);
  }
  for (unsigned distance = threads_per_scan / 2; distance != 0; distance /= 2) {
    found |= __shfl_down_sync(~0U, found, distance);
  }
  if (lane == 0 && found != 0) scans[index].nonzero_granules = found;
}

}  // namespace

cudaError_t launch_find_nonzero(cudaStream_t on, std::span<zero_scan> scans) {
  zero_scan* first = scans.data();
  std::size_t count = scans.size();
  void* arguments[] = {&first, &count};
  const auto blocks = static_cast<unsigned>((count + scans_per_block - 1) / scans_per_block);
  return cudaLaunchKernel(find_nonzero, blocks, scans_per_block * threads_per_scan, arguments, 0, on);
}

}  // namespace ferry::detail
