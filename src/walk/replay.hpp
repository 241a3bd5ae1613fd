#pragma once

#include "core/object_graph.hpp"
#include "walk/walk_visitor.hpp"

namespace ferry::detail {

/// Whether every frame still gives the edges that it gave. It goes from the root outwards and stops at a difference,
/// so it reads nothing that the host has unlinked. `settings.bounds` must be given.
bool is_unchanged(const object_graph& walked, walk_settings settings);

}  // namespace ferry::detail
