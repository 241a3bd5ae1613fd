// Walks and plans what a transfer covers, within the image.
#pragma once

#include "mirror/coverage.hpp"
#include "plan/revision.hpp"

namespace ferry::detail {

/// Walks `source` from what is covered.
object_graph walk_from(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                       const edge_check* compare_with = nullptr);

/// The same for a push, which reads the host in place, and so need not run the rules of what is as recorded.
object_graph walk_for_push(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                           const edge_check* compare_with = nullptr);

/// Walks all that the host reaches now, whether the image holds it or not.
object_graph walk_host(const mirror_call& call);

/// How the graph differs from that of the last large plan. Null unless planning only that is quicker.
std::shared_ptr<revision> revision_for(const mirror_call& call, const object_graph& walked,
                                       std::span<const block> extra, std::span<const range> must_move = {});

/// The blocks for a plan of a walk, all of which the image holds.
sorted_blocks sort_held_blocks(const mirror_call& call, const coverage& what, const object_graph& walked);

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
