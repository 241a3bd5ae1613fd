#include <ferry/cuda/memory.cuh>

#include "device/backend.hpp"
#include "device/cuda/cuda_status.hpp"

namespace ferry {
namespace {

constexpr std::size_t natural_alignment = 256;

}  // namespace

void* cuda_malloc_t::allocate(stream /*on*/, std::size_t size, std::size_t alignment) {
  const std::size_t padding = alignment > natural_alignment ? alignment : 0;
  void* block = nullptr;
  const cudaError_t status = size + padding < size ? cudaErrorMemoryAllocation : cudaMalloc(&block, size + padding);
  if (status == cudaErrorMemoryAllocation) return detail::succeeded(status), nullptr;
  detail::require(status, "allocating with cudaMalloc");
  if (padding == 0) return block;
  return detail::bytes_at(detail::align_up(reinterpret_cast<detail::address>(block), alignment));
}

void cuda_malloc_t::deallocate(stream on, void* block, std::size_t /*size*/, std::size_t alignment) noexcept {
  const detail::range allocation =
      detail::classify_if_driver_loaded(reinterpret_cast<detail::address>(block)).allocation;
  if (allocation.empty()) return;  // a reset has freed it, and destroyed the stream
  detail::succeeded(cudaStreamSynchronize(on));
  detail::succeeded(cudaFree(alignment > natural_alignment ? detail::bytes_at(allocation.begin) : block));
}

}  // namespace ferry
