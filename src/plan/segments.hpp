#pragma once

#include "core/schedule.hpp"
#include "plan/blocks.hpp"
#include "plan/layout.hpp"
#include "support/buffer.hpp"

namespace ferry::detail {

/// Cuts the blocks, which the layout holds, into disjoint shifted ranges that each flow one way.
buffer<segment> cut_into_segments(const sorted_blocks& blocks, const layout& held);

}  // namespace ferry::detail
