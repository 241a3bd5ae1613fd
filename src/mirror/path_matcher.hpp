// Follows the paths of a new graph through what the device has: the history, and what lies below detached pointers.
#pragma once

#include "mirror/growth_records.hpp"
#include "mirror/transfer_history.hpp"
#include "plan/address_map.hpp"
#include "support/interval_map.hpp"

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

namespace ferry::detail {

class path_matcher {
 public:
  struct match {
    edge recorded;
    /// Null for an edge whose block the history has. Otherwise its host addresses now belong to something else.
    const detached_memory* within = nullptr;
    range offsets = {};  ///< only with `within`
  };

  /// Only frames that are `wanted` can be asked about.
  path_matcher(const object_graph& walked, const transfer_history& history, const address_map& image,
               const detached_pointers& detached, std::vector<char> wanted);

  /// Whether the frame's path is new, but an object like it was at its address.
  [[nodiscard]] bool is_by_address(std::size_t index) const noexcept { return origins_[index].by_address; }

  /// The recorded edge that had the same path as that edge of a frame.
  [[nodiscard]] std::optional<match> counterpart(std::size_t index, const edge& e) const;

 private:
  /// Where a frame's first element was, and the end of the block that it was in.
  struct origin {
    range bytes;
    bool by_address = false;
    const detached_memory* within = nullptr;
  };

  [[nodiscard]] std::optional<match> at_same_slot(std::size_t index, const edge& e) const;
  [[nodiscard]] std::optional<match> across_its_owner(std::size_t index, const edge& e) const;
  [[nodiscard]] address old_slot(std::size_t index, address slot) const noexcept;
  origin find_origin(std::size_t index);
  std::optional<edge> edge_to(const frame& child);
  [[nodiscard]] bool was_there(const frame& visited, range bytes) const;
  [[nodiscard]] std::optional<origin> same_address(const frame& visited) const;

  const object_graph& walked_;
  const transfer_history& history_;
  const address_map& image_;
  const detached_pointers& detached_;
  std::set<const detached_memory*> detached_memory_ = memory_of(detached_);
  interval_set detached_offsets_ = offsets_of(detached_);
  std::vector<origin> origins_;
  std::set<const view*> node_views_;
  interval_set stable_blocks_;  // see `stable_address::of_targets`
  std::uint32_t last_parent_ = frame::no_parent;
  std::size_t last_edge_ = 0;
};

}  // namespace ferry::detail
