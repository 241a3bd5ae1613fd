#pragma once

#include "support/bytes.hpp"

#include <ferry/device.hpp>

namespace ferry::detail {

/// Where the heap is from which kernels get `new` and `malloc`. It is one range, all of which can be read.
struct heap_location {
  range around;  ///< includes all of it
  range inside;  ///< lies in it; empty if it is full, and so could be anywhere
};

/// CUDA has no query for the current GPU's heap, so a kernel allocates a byte, which creates the heap if there was
/// none. `answer` is pinned memory.
heap_location locate_kernel_heap(stream on, address* answer);

}  // namespace ferry::detail
