// Holds the runs of a structure that has changed against those of its image. It changes nothing.
#pragma once

#include "plan/address_map.hpp"
#include "plan/blocks.hpp"
#include "plan/placer.hpp"
#include "support/interval_map.hpp"

#include <vector>

namespace ferry::detail {

struct matched_runs {
  /// A run that the image has no room for where it is.
  struct unplaced {
    std::size_t index;
    shift demand;  ///< on its device address
    /// Offsets that would complete the run where it is, if they were free. Empty if it cannot stay.
    range extension;
  };

  /// In the host's order. Those that are unplaced have the offset at which they would stay.
  buffer<segment> runs;
  std::vector<unplaced> unplaced_runs;
  std::size_t block_count = 0;
};

/// A run keeps its place if one of the image's holds it, with its alignment, and it overlaps nothing that must move.
/// Throws `alignment_conflict`.
matched_runs match_runs(const sorted_blocks& blocks, const address_map& image, const interval_set& must_move);

/// Two of the image's runs may touch on the host, as when an alignment parted them. Returns the blocks that keep them
/// apart where an unplaced run would only join them. There are none if some block lies across two.
std::vector<block> blocks_that_part_old_runs(const matched_runs& matched, const sorted_blocks& blocks,
                                             const address_map& image);

/// Whether some block of the graph overlaps one of those ascending ranges.
bool has_block_in(const object_graph& walked, std::span<const range> ranges);

/// The runs and scratch areas that a plan of the graph needs, for a map that has changes.
layout excerpt_for(const object_graph& walked, const sorted_blocks& blocks, const address_map& image);

}  // namespace ferry::detail
