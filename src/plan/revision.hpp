// Finds where a graph differs from that of an earlier plan, so that only those places need to be planned again.
//
// The blocks that came or went, and the runs that they overlap or touch, are *redone*: they go through the usual sort,
// match and cut. All other runs, segments and patches are copied.
#pragma once

#include "plan/layout.hpp"
#include "plan/plan.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// A plan that later ones may be revisions of. It serves for as long as the layout changes only in `unsettled`.
struct revisable_plan {
  std::weak_ptr<const plan> earlier;
  /// Host bytes. A run that neither overlaps nor touches them holds blocks of that plan's edges, and no others.
  std::vector<range> unsettled = {};
};

struct revision {
  struct frame_state {
    /// The earlier graph's frame at its address, if that alone has patches there. They hold for its unchanged slots.
    const frame* counterpart = nullptr;
    /// Whether all its edges are as they were, and none leads to what is redone.
    bool is_kept = false;
    std::size_t pointers = 0;  ///< if it is
  };

  shared_plan earlier;
  std::vector<range> redone;          ///< host bytes, in order
  std::vector<block> blocks;          ///< those of the graph that lie there, and the extra ones
  layout old_runs;                    ///< the image's runs there
  std::vector<segment> old_segments;  ///< and the earlier plan's segments, in the host's order
  /// The runs that the blocks are to lie in, if those are other ones.
  std::optional<layout> new_runs = {};
  std::vector<frame_state> frames;
};

/// Whether a revision of that graph may be quicker than planning it afresh.
bool is_worth_revising(const revisable_plan& last, const object_graph& walked);

/// `extra` are the blocks that are to be sorted with the graph's. They are redone, as are the host's bytes in
/// `must_move`. Null if too much has changed.
std::shared_ptr<revision> revise(const revisable_plan& last, const object_graph& walked, const layout& held,
                                 std::span<const block> extra, std::span<const range> must_move);

}  // namespace ferry::detail
