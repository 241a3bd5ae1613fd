#pragma once

#include "walk/walk_visitor.hpp"
#include "core/object_graph.hpp"

namespace ferry::detail {

/// Whether every frame still gives the edges that it gave. It goes from the root outwards and stops at a difference,
/// so it reads nothing that the host has unlinked. `settings.bounds` must be given.
bool is_unchanged(const shape& walked, walk_settings settings);

}  // namespace ferry::detail
