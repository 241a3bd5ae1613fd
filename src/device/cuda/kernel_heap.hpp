#pragma once

#include "support/bytes.hpp"

#include <ferry/device.hpp>

namespace ferry::detail {

/// Addresses that include all of the heap from which kernels on the current GPU get `new` and `malloc`. CUDA has no
/// query for it, so a kernel allocates a byte, which creates the heap if there was none. If the heap is full, it could
/// be anywhere. `answer` is pinned memory.
range locate_kernel_heap(stream on, address* answer);

}  // namespace ferry::detail
