// Tells a `__constant__` variable from a `__device__` one, which no call of the runtime or the driver does. Nor does
// `__isConstant`, when it is given an address from the host.
//
// A module keeps its `__constant__` variables together in one bank. The runtime gives the bank's size, and a kernel of
// that module can say where it starts. The kernel has internal linkage, so that it lands in the caller's module.
#pragma once

#include <ferry/cuda/check.cuh>
#include <ferry/detail/bridge/visitor.hpp>

#include <cuda_runtime.h>

#include <memory>

namespace ferry::detail {
namespace {  // NOLINT(cert-dcl59-cpp)

// They are templates so that only a file that mirrors to a symbol has them.
template <class>
__device__ address constant_bank_start;

template <class Unused>
__global__ void find_constant_bank() {
  constant_bank_start<Unused> = reinterpret_cast<address>(__cvta_constant_to_generic(0));
}

template <class Unused>
bool in_constant_bank(const void* on_device) {
  const auto require = [](cudaError_t status) {
    if (status != cudaSuccess) report_failure(status, "asking whether a variable is __constant__");
  };
  const auto* const kernel = reinterpret_cast<const void*>(&find_constant_bank<Unused>);
  cudaFuncAttributes module{};
  require(cudaFuncGetAttributes(&module, kernel));
  if (module.constSizeBytes == 0) return false;

  cudaStream_t own = nullptr;  // so that it neither waits for the caller's work nor joins a capture
  require(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  const std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> destroy(own, &cudaStreamDestroy);
  address start = 0;
  require(cudaLaunchKernel(kernel, 1, 1, nullptr, 0, own));
  require(cudaMemcpyFromSymbolAsync(&start, static_cast<const void*>(&constant_bank_start<Unused>), sizeof start, 0,
                                    cudaMemcpyDeviceToHost, own));
  require(cudaStreamSynchronize(own));
  return address_of(on_device) - start < module.constSizeBytes;
}

}  // namespace
}  // namespace ferry::detail
