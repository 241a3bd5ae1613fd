#pragma once

#include "device/device_context.hpp"
#include "device/suspects.hpp"
#include "mirror/added_sections.hpp"
#include "mirror/change_tracker.hpp"
#include "mirror/growth_records.hpp"
#include "mirror/named_blocks.hpp"
#include "mirror/snapshot.hpp"
#include "mirror/transfer_history.hpp"
#include "mirror/unlisted_words.hpp"
#include "plan/address_map.hpp"
#include "transfer/route.hpp"

#include <mutex>
#include <optional>
#include <vector>

namespace ferry::detail {

/// How a plan's memory comes back. The first pull works it out, and later ones of the same plan use it again.
struct download_routes {
  std::optional<snapshot_extent> staged;
  std::optional<std::vector<range>> pages;  ///< the host's, that are written
  std::optional<route> flat;
};

/// All that `rebuild` replaces.
struct image_state {
  /// `allocate` must outlive it.
  image_state(layout arranged, added_sections::allocator allocate)
      : held(std::move(arranged)), placed{held, 0}, stale_copy(allocate) {}

  /// Makes the layout's changes part of it. No address changes.
  void merge_changes();
  void record(history_change change) noexcept;

  /// Held to change `placed`, `history` or `root_value`, and by questions that may come during a started transfer.
  mutable std::recursive_mutex mutex;
  layout held;
  layout_changes changes{held};
  device_memory memory;
  added_sections added;
  address_map placed;
  growth_records growth;
  std::optional<transfer_history> history;
  /// Whether no block has moved on the device since the history's current plan was made.
  bool is_current_in_place = true;
  /// Set from when a pull resizes vectors until they are planned again, which it tries at once. It holds the slots that
  /// changed, or nothing after a whole pull.
  std::optional<std::optional<std::vector<range>>> resized;
  /// The routes of the current plan.
  std::optional<route> up;
  download_routes down;
  std::optional<change_tracker> tracker;
  change_tracker stale_copy;  ///< see stale_spare.hpp
  named_blocks named;
  unlisted_words unlisted;
  std::vector<suspect_note> suspect_notes;
  /// The root as the device had it at the last transfer.
  std::vector<std::byte> root_value;
};

}  // namespace ferry::detail
