#pragma once

#include "device/device_context.hpp"
#include "mirror/transfer_history.hpp"
#include "mirror/unlisted_words.hpp"
#include "plan/address_map.hpp"
#include "transfer/route.hpp"

#include <optional>
#include <vector>

namespace ferry::detail {

/// How a plan's memory comes back. The first pull works it out, and later ones of the same plan use it again.
struct download_routes {
  std::optional<std::vector<range>> staged;  ///< the snapshot's offsets
  std::optional<std::vector<range>> pages;   ///< the host's, that are written
  std::optional<route> flat;
};

/// All that `rebuild` replaces.
struct image_state {
  explicit image_state(layout arranged) : held(std::move(arranged)), placed{held, 0} {}

  layout held;
  device_memory memory;
  address_map placed;
  std::optional<transfer_history> history;
  /// The routes of the history's current plan.
  std::optional<route> up;
  download_routes down;
  unlisted_words unlisted;
  /// The root as the device had it at the last transfer.
  std::vector<std::byte> root_value;

  void record(history_change change) noexcept {
    change.relinks = change.whole != history->current();
    if (change.whole && change.relinks) up.reset(), down = {};
    history->record(std::move(change));
  }
};

}  // namespace ferry::detail
