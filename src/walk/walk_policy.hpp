#pragma once

#include <ferry/detail/bridge/context.hpp>

#include "core/object_graph.hpp"
#include "support/function_ref.hpp"

#include <optional>
#include <span>
#include <string>

namespace ferry::detail {

/// What a walk does about a bad count, pointer or function.
enum class on_flaw {
  raise,
  truncate,  ///< cuts the block down to what is sound, flags the edge, and runs no later rule of that object
  collect,   ///< follows nothing of the block, and lists the flaw in the graph; for reading in rounds
};

enum class walk_depth { all, seeds };

/// Compares the edges of a walk with those of an earlier one. Any thread may call it.
class edge_check {
 public:
  /// Whether a frame that has its edges needs no review.
  [[nodiscard]] virtual bool knows(const frame& found) const = 0;
  /// Returns what is wrong with the edge, or nothing. It may shorten the edge's block.
  virtual std::string review(edge& found) const = 0;
  /// For a frame whose data decide which slots it has, once all those in `window` are found. Returns one that must not
  /// have come or gone, with what is wrong.
  [[nodiscard]] virtual std::optional<slot_error> review_slots(const frame& visited, std::span<const edge> found,
                                                               range window) const = 0;

 protected:
  ~edge_check() = default;
};

struct walk_policy {
  const context& objects;
  on_flaw flaws = on_flaw::raise;
  walk_depth depth = walk_depth::all;
  const edge_check* compare_with = nullptr;
  /// The starts of const blocks that come back all the same, in order. See `object_graph::linked_const_blocks`.
  std::span<const address> linked_const_blocks = {};
  /// Gives a frame of an earlier graph that has all of a frame's bytes, or null. If the slots are as they were, its
  /// edges are taken over with no check and no review. So are those that a seed brings with it. The source must be read
  /// in place.
  const function_ref<const frame*(const frame&)>* recorded = nullptr;
};

}  // namespace ferry::detail
