// The kernels behind `backend::find_differences` and `backend::pack_differences`. Each reads and writes its list across
// the link.
#pragma once

#include "device/backend.hpp"

#include <cuda_runtime_api.h>

#include <span>

namespace ferry::detail {

cudaError_t launch_find_differences(cudaStream_t on, std::span<difference_scan> scans);
cudaError_t launch_pack_differences(cudaStream_t on, std::span<difference_scan> scans);

}  // namespace ferry::detail
