#include "clone/parcel.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace ferry::detail {
namespace {

/// A path of more steps than twice this keeps that many at each end.
constexpr std::size_t unfolded_steps = 6;

/// The text from the slot that leads to the holder, down to this slot.
std::string step_to(const slot_place& slot) {
  const parcel& holder = *slot.holder;
  if (holder.way.holder == nullptr) return slot.member;
  std::string text;
  if ((holder.traits & trait::single) == 0) text = "[" + std::to_string(slot.offset / holder.seen_as->size) + "]";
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

void parcel::aim(std::byte* holder_copy, const std::byte* copy) const noexcept {
  if (way.holder == nullptr || is_trailing()) return;
  const address words[] = {address_of(copy) + inset, address_of(copy) + room, address_of(copy) + room};
  if ((traits & trait::with_ends) != 0) {
    std::memcpy(holder_copy + way.offset, words, sizeof words);
  } else {
    std::memcpy(holder_copy + way.offset, words, sizeof words[0]);
  }
}

frame parcel_part::as_frame() const noexcept {
  frame made{};
  made.first = address_of(of->seen) + first * of->seen_as->size;
  made.seen_as = of->seen_as;
  made.parent = frame::no_parent;
  made.elements = static_cast<std::uint16_t>(elements);
  if (made.is_table()) {
    made.origin = of->origin;
  } else {
    made.above = of->above;
  }
  return made;
}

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
      made = {parent.depth + 1, parent.depth <= unfolded_steps ? way : parent.head};
    }
    known_.emplace(unknown.back(), made);
  }
  return known_.at(block);
}

std::string path_maker::path_to(const slot_place& slot) {
  const lineage& line = lineage_of(slot.holder);
  if (line.depth <= 2 * unfolded_steps + 1) return steps_to(slot, line.depth + 1);
  return steps_to(line.head, unfolded_steps + 1) + "...(" + std::to_string(line.depth - 2 * unfolded_steps) +
         " more).." + steps_to(slot, unfolded_steps);
}

}  // namespace ferry::detail
