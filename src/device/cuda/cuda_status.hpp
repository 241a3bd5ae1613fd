#pragma once

#include <ferry/error.hpp>

#include <cuda_runtime_api.h>

#include <string>

namespace ferry::detail {

/// An error that gives the status's name, its usual cause and the cure. `doing` says what failed.
error cuda_error(cudaError_t status, const std::string& doing);

/// Throws unless `status` is success. It clears the last error that the failed call left.
inline void require(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw cuda_error(status, doing);
}

/// For a failure that ferry handles, or that a destructor has no way to report.
inline bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

}  // namespace ferry::detail
