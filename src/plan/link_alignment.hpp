// A link may point to an object that lies in a less aligned block, such as an array of bytes. The layout keeps a
// block's address modulo 16 at most, and not even that for a large array, so such an object needs a block of its own.
#pragma once

#include "core/object_graph.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

struct address_map;

/// What a push knows of links, besides its graph.
struct other_links {
  std::span<const edge> outside = {};  ///< edges that the graph lacks, and that may lead into its blocks
  bool are_misaligned = false;         ///< see `has_misaligned_link`
};

/// Blocks that hold nothing, and keep those objects aligned. They are in order, as `blocks` must be.
std::vector<block> blocks_that_align_links(std::span<const block> blocks, const object_graph& walked,
                                           const other_links& others);

/// Whether such an object is misaligned where the image has it, as when its link is newer than the layout.
bool has_misaligned_link(const object_graph& walked, const address_map& image);

}  // namespace ferry::detail
