#pragma once

#include "core/schedule.hpp"
#include "plan/blocks.hpp"
#include "plan/layout.hpp"
#include "support/buffer.hpp"

namespace ferry::detail {

struct cut_blocks {
  buffer<segment> segments;
  bool overlap = false;  ///< whether any of the blocks do
  bool are_all_sent = true;
};

/// Cuts the blocks, which the layout holds, into disjoint segments that each flow one way. They are in the host's
/// order.
cut_blocks cut_into_segments(const sorted_blocks& blocks, const layout& held);

/// Sets `flow::after_padding` and `starts_batch` anew in segments of a later layout, which are in the order of their
/// offsets.
void mark_padding(std::span<segment> segments, const layout& held);

/// The bytes that blocks with different directions overlap in, in order. They may be more.
std::vector<range> find_mixed_ranges(const sorted_blocks& blocks);

}  // namespace ferry::detail
