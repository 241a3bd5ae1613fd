// What an image keeps from one growth to the next.
#pragma once

#include "mirror/recorded_pointers.hpp"
#include "plan/free_space.hpp"

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

namespace ferry::detail {

/// A pointer on the device whose target's host address now belongs to something else. What it leads to stays on the
/// device, in no layout, until a push replaces the pointer.
struct detached_pointer {
  edge pointer;
  std::shared_ptr<const std::vector<range>> offsets;
};

using detached_pointers = std::map<address, detached_pointer>;  // by slot

inline interval_set offsets_of(const detached_pointers& detached) {
  interval_set all;
  std::set<const void*> seen;
  for (const auto& [slot, one] : detached) {
    if (!seen.insert(one.offsets.get()).second) continue;
    for (const range offsets : *one.offsets) all.insert(offsets);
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
  detached_pointers detached;
  /// Offsets that are no holes, though the layout may not have them: a detached or a stale pointer may lead there.
  interval_set reserved;
  std::size_t bytes_placed = 0;  ///< since what is no longer reached was last dropped from the layout
  /// Pointers outside a part to blocks that its push has moved. Every call sends what is left here first.
  std::vector<word_update> unsent;
};

}  // namespace ferry::detail
