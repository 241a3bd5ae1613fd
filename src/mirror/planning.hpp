// Walks and plans what a transfer covers, within the image.
#pragma once

#include "mirror/coverage.hpp"

namespace ferry::detail {

/// Walks `source` from what is covered.
object_graph walk_from(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                       const edge_check* compare_with = nullptr);

/// Plans such a walk, all of whose blocks the image holds. A part may meet the rest of the structure only in `shared`.
shared_plan plan_walk(const mirror_call& call, const coverage& what, object_graph&& walked, sorted_blocks&& blocks,
                      memory_source& source, on_flaw flaws, std::span<const range> shared,
                      const edge_check* compare_with = nullptr);

/// Walks `source` from what is covered, and plans what it finds within the image.
shared_plan replan(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                   const edge_check* compare_with = nullptr);

/// A plan of the frames' own slots, and of the blocks. It has nothing that the frames lead to.
shared_plan plan_unfollowed(const mirror_call& call, const coverage& what, memory_source& source,
                            const edge_check* compare_with = nullptr);

/// Whether the history's current plan is still that of the host.
bool is_host_as_planned(const mirror_call& call);

/// The plan of all that the host reaches now.
shared_plan plan_of_host(const mirror_call& call);

}  // namespace ferry::detail
