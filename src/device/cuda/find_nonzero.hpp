#pragma once

#include "device/backend.hpp"

#include <cuda_runtime_api.h>

#include <span>

namespace ferry::detail {

/// Runs the scans with one kernel, which reads and writes their list across the link.
cudaError_t launch_find_nonzero(cudaStream_t on, std::span<zero_scan> scans);

}  // namespace ferry::detail
