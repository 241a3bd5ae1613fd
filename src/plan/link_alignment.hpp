// A link may point to an object that lies in a less aligned block, such as an array of bytes. The layout keeps a
// block's address modulo 16 at most, and not even that for a large array, so such an object needs a block of its own.
#pragma once

#include "core/object_graph.hpp"
#include "plan/address_map.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

/// Blocks that hold nothing, and keep those objects aligned. They are in order, as `blocks` must be. The links are the
/// graph's, and those among `outside`.
std::vector<block> blocks_that_align_links(std::span<const block> blocks, const object_graph& walked,
                                           std::span<const edge> outside);

/// Whether such an object is misaligned where the image has it, as when its link is newer than the layout.
bool has_misaligned_link(const object_graph& walked, const address_map& image);

}  // namespace ferry::detail
