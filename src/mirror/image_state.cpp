#include "mirror/image_state.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {

void image_state::merge_changes() {
  if (placed.changes == nullptr) return;
  layout merged = changes.merged();
  if (std::vector<range>& unsettled = growth.revisable.unsettled; !growth.revisable.earlier.expired()) {
    std::ranges::copy(changes.changed_bytes(), std::back_inserter(unsettled));
    unsettled.resize(merge_ranges(unsettled));
  }
  const std::lock_guard lock(mutex);
  held = std::move(merged);
  changes.clear();
  placed.changes = nullptr;
}

void image_state::record(history_change change) noexcept {
  const std::lock_guard lock(mutex);
  const bool is_new_plan = change.whole != history->current();
  if (change.whole && is_new_plan) {
    up.reset();
    down = {};
    is_current_in_place = true;
  }
  if (change.whole ? is_new_plan || history->is_amended() : change.part || change.unlinked) growth.counts.reset();
  if (change.part && !change.is_push) named.keep_up(*history, *change.part);
  history->record(std::move(change));
}

}  // namespace ferry::detail
