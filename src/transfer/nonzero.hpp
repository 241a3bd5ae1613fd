// Finds what kernels wrote in memory that started as zeros, without downloading that memory.
#pragma once

#include "support/bytes.hpp"
#include "transfer/engine.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// Waits for the stream, and returns ascending, merged pieces of `offsets` outside which every byte is zero. Pieces are
/// rounded out to `zero_scan::granule`, but never leave `offsets`, which ascend and are disjoint. It reads no other
/// byte of the image.
std::vector<range> nonzero_ranges(const image_link& image, std::span<const range> offsets);

}  // namespace ferry::detail
