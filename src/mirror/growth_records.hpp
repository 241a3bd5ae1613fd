// What an image keeps from one growth to the next.
#pragma once

#include "mirror/recorded_pointers.hpp"
#include "plan/free_space.hpp"
#include "plan/revision.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace ferry::detail {

/// A recorded edge, and where its block or its scratch area is.
struct placed_edge {
  edge recorded;
  range offsets;
};

/// What some detached pointers lead to.
struct detached_memory {
  std::vector<range> offsets;
  /// Those pointers and the ones below them, by slot, if there may be scratch or `out` contents to find by their paths.
  std::vector<placed_edge> edges;

  [[nodiscard]] std::span<const placed_edge> edges_in(range slots) const noexcept {
    const auto slot_of = [](const placed_edge& e) { return e.recorded.slot; };
    const auto first = std::ranges::lower_bound(edges, slots.begin, {}, slot_of);
    return {first, std::ranges::lower_bound(first, edges.end(), slots.end, {}, slot_of)};
  }
};

/// A pointer on the device whose target's host address now belongs to something else. What it leads to stays on the
/// device, in no layout, until a push replaces the pointer.
struct detached_pointer {
  edge pointer;
  std::shared_ptr<const detached_memory> below;
};

using detached_pointers = std::map<address, detached_pointer>;  // by slot

inline std::set<const detached_memory*> memory_of(const detached_pointers& detached) {
  std::set<const detached_memory*> all;
  for (const auto& [slot, one] : detached) all.insert(one.below.get());
  return all;
}

inline interval_set offsets_of(const detached_pointers& detached) {
  interval_set all;
  for (const detached_memory* memory : memory_of(detached)) {
    for (const range offsets : memory->offsets) all.insert(offsets);
  }
  return all;
}

/// A word of the image, and the value that it is to have.
struct word_update {
  std::uint64_t offset;
  address value;
};

struct growth_records {
  std::optional<free_space> holes;       ///< made when first needed, as are the counts
  std::optional<pointer_counts> counts;  ///< of all recorded pointers
  /// Whether a layout has been made since. Its holes are looked for only once the known ones are used up.
  bool has_more_holes = false;
  revisable_plan revisable;
  detached_pointers detached;
  /// Offsets that are no holes, though the layout may not have them: a detached or a stale pointer may lead there.
  interval_set reserved;
  std::size_t bytes_placed = 0;  ///< since what is no longer reached was last dropped from the layout
  /// Pointers outside a part to blocks that its push has moved. Every call sends what is left here first.
  std::vector<word_update> unsent;
};

}  // namespace ferry::detail
