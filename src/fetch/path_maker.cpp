#include "fetch/path_maker.hpp"

#include "support/text.hpp"

#include <vector>

namespace ferry::detail {
namespace {

/// The text from the slot that leads to the holder, down to this slot.
std::string step_to(const slot_place& slot) {
  const parcel& holder = *slot.holder;
  if (holder.way.holder == nullptr) return slot.member;
  std::string text;
  if (!has(holder.traits, slot_trait::single)) text = "[" + std::to_string(slot.offset / holder.seen_as->size) + "]";
  if (*slot.member != '\0' && *slot.member != '.' && *slot.member != '[') text += '.';
  return text + slot.member;
}

/// The last `steps` steps of the path to `slot`.
std::string steps_to(slot_place slot, std::size_t steps) {
  std::string text;
  for (; steps != 0 && slot.holder != nullptr; --steps, slot = slot.holder->way) text.insert(0, step_to(slot));
  return text;
}

}  // namespace

const path_maker::lineage& path_maker::lineage_of(const parcel* block) {
  std::vector<const parcel*> unknown;
  for (const parcel* next = block; next != nullptr && !known_.contains(next); next = next->way.holder) {
    unknown.push_back(next);
  }
  for (; !unknown.empty(); unknown.pop_back()) {
    const slot_place& way = unknown.back()->way;
    lineage made{0, way};
    if (way.holder != nullptr) {
      const lineage& parent = known_.at(way.holder);
      made = {parent.depth + 1, parent.depth <= steps_at_each_end ? way : parent.head};
    }
    known_.emplace(unknown.back(), made);
  }
  return known_.at(block);
}

std::string path_maker::path_to(const slot_place& slot) {
  const lineage& line = lineage_of(slot.holder);
  if (line.depth <= 2 * steps_at_each_end + 1) return steps_to(slot, line.depth + 1);
  return steps_to(line.head, steps_at_each_end + 1) + folded_steps(line.depth - 2 * steps_at_each_end) +
         steps_to(slot, steps_at_each_end);
}

}  // namespace ferry::detail
