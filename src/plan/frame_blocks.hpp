// The key and the blocks that one frame gives to a sort.
#pragma once

#include "core/object_graph.hpp"
#include "plan/blocks.hpp"

#include <array>
#include <bit>
#include <span>

namespace ferry::detail {

inline void set_key(frame_key& key, const frame& which, std::size_t index) noexcept {
  std::uint64_t packed = index;
  if (which.is_block) {
    const flow flows = flow::send | flow::structured | only_if(which.comes_back(), flow::back);
    const auto alignment_log = static_cast<std::uint64_t>(std::countr_zero(which.seen_as->alignment));
    packed |= which.seen_as->data_size << 32U | alignment_log << 48U | bits_of(flows) << 56U;
  }
  key.first = which.first;
  store_bit_fields<8>(key, packed);
}

/// The word of bit-fields for the block that a key carries.
inline std::uint64_t block_bits_of(const frame_key& key) noexcept {
  return block::pack(key.block_size, key.alignment_log, key.flows, block_flag::none);
}

/// Calls `use(first, bits)` for the blocks of a frame that has a pattern, until it returns false.
template <class Use>
[[gnu::always_inline]] inline bool for_each_block_by_pattern(const frame& which, const Use& use) {
  const auto each_element = [&](const auto& slots) {
    const std::size_t stride = which.follows->words;
    const std::uint64_t* const end = which.words + which.elements * stride;
    for (const std::uint64_t* words = which.words; words != end; words += stride) {
      prefetch_line(words + 256);
      for (const slot_form& slot : slots) {
        const address target = words[slot.word];
        const std::uint64_t bits = slot.outcomes[1].block_bits;
        if (target == 0 || bits == 0) continue;
        const std::uint64_t size = slot.has_size_word ? words[slot.word + 1] : 0;
        if ((size != 0 || !slot.has_size_word) && !use(target, bits | size)) return false;
      }
    }
    return true;
  };
  // A copy of a lone slot stays in registers.
  const std::span<const slot_form> slots = which.follows->slots;
  return slots.size() == 1 ? each_element(std::array{slots[0]}) : each_element(slots);
}

/// Calls `use(first, bits)` for the blocks of an edge, which are two at most.
template <class Use>
[[gnu::always_inline]] inline void for_each_block(const edge& e, const Use& use) {
  if (e.kind == edge_kind::bridge && e.size != 0) use(e.target, block::pack(e.size, 0, flow::none, block_flag::glued));
  if (!e.has_block() && e.kind != edge_kind::exclusion) return;
  use(e.target, block::pack(e));
  // A bridge that moves nothing makes a flexible array overlap its header, so no alignment can part them.
  if (has(e.flags, edge_flag::glued) && e.target != e.slot)
    use(e.target - 1, block::pack(2, 0, flow::none, block_flag::glued));
}

/// The same for the blocks of a frame's edges, but for those that other frames stand in for.
template <class Use>
[[gnu::always_inline]] inline void for_each_block(const frame& which, const Use& use) {
  if (which.follows != nullptr) {
    if (which.follows->has_blocks)
      for_each_block_by_pattern(which, [&](address first, std::uint64_t bits) { return use(first, bits), true; });
    return;
  }
  for (const edge& e : which.listed != nullptr ? which.listed->all() : std::span<const edge>()) for_each_block(e, use);
}

}  // namespace ferry::detail
