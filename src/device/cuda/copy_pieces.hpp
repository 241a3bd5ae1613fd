#pragma once

#include "device/backend.hpp"

#include <cuda_runtime_api.h>

#include <span>

namespace ferry::detail {

/// Makes many small copies with one kernel, which reads and writes pinned memory across the link.
cudaError_t launch_copy_pieces(cudaStream_t on, std::span<const piece> pieces);

}  // namespace ferry::detail
