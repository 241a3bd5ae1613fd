#pragma once

#include "plan/blocks.hpp"
#include "plan/layout.hpp"
#include "support/buffer.hpp"
#include "core/schedule.hpp"

namespace ferry::detail {

/// Cuts the blocks, which the layout holds, into disjoint stretches that each flow one way.
buffer<segment> cut_into_segments(const sorted_blocks& blocks, const layout& held);

}  // namespace ferry::detail
