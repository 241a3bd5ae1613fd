#pragma once

#include "core/object_graph.hpp"

#include <vector>

namespace ferry::detail {

/// The starts of the blocks that the graph reaches only as const, and into which a link lets a kernel write. Ascending.
std::vector<address> const_blocks_with_writable_links(const object_graph& walked);

}  // namespace ferry::detail
