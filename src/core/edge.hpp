// What one slot was found to hold, and the block that it leads to.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>

#include "core/schedule.hpp"
#include "support/bytes.hpp"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ferry::detail {

/// What `malloc` gives, and the most that a kernel's load needs.
inline constexpr std::size_t usual_alignment = 16;

enum class edge_kind : std::uint64_t {
  pointer,           ///< leads to a block; `size` is 0 if it is null or its count is zero
  pointer_and_ends,  ///< a pointer, followed by two more to the block's end
  link,              ///< `target` must lie in some block
  block,         ///< a block with no slot of its own: a capacity, a flexible array, or a complete polymorphic object
  scratch,       ///< leads to `size` bytes that exist only on the device
  blank,         ///< `size` bytes that are zero on the device
  constant,      ///< `size` bytes whose value is `target`
  code,          ///< `target` is a function or a vtable
  exclusion,     ///< `size` bytes of the object itself that lack `flows`, though the object has them
  displacement,  ///< follows a pointer's edge: the slot holds the sum of their targets
  bridge,        ///< `size` bytes in which blocks keep their distances; those between the blocks do not travel
};

enum class edge_flag : std::uint64_t {
  none = 0,
  forced = 1,      ///< the alignment comes from `.aligned`
  array = 2,       ///< not one object
  glued = 4,       ///< the block stays with the bytes before it
  frozen = 8,      ///< a kernel must not change the pointer
  flawed = 16,     ///< the walk cut the block down to what is sound
  read_only = 32,  ///< only its constness keeps the block from coming back
};
template <>
inline constexpr bool is_flag_set<edge_flag> = true;

enum class block_flag : std::uint8_t {
  none = 0,
  forced = 1,  // These three are the edge's.
  array = 2,
  glued = 4,
  apart = 8,          ///< joins no run by touching it
  excludes = 16,      ///< takes its flows away from the blocks that it lies in
  layout_only = 32,   ///< has a place in the layout, and none in the plan
  starts_batch = 64,  ///< see `block::batch_size`
  frozen = 128,       ///< no kernel can lengthen it
};
template <>
inline constexpr bool is_flag_set<block_flag> = true;

struct edge {
  address slot;
  address target;
  // `pack` relies on these widths.
  std::uint64_t size : 42;
  flow flows : 7;
  edge_kind kind : 4;
  std::uint64_t alignment_log : 5;
  edge_flag flags : 6;
  union {
    const site* entry;       ///< null in a table whose owner's entry is not at hand
    const code_table* code;  ///< for `edge_kind::code`
    address flag_mask;       ///< for `edge_kind::displacement`
  };

  /// The word of bit-fields. A size can be added to one that was made with none.
  static constexpr std::uint64_t pack(std::uint64_t bytes, edge_kind what, std::size_t alignment, flow all_flows,
                                      edge_flag all_flags) noexcept {
    const auto log_of_alignment = static_cast<std::uint64_t>(std::countr_zero(alignment));
    return bytes | static_cast<std::uint64_t>(what) << 49U | log_of_alignment << 53U | bits_of(all_flows) << 42U |
           bits_of(all_flags) << 58U;
  }
  void set(std::uint64_t packed) noexcept { store_bit_fields<16>(*this, packed); }

  [[nodiscard]] bool has_block() const noexcept {
    return size != 0 && (kind == edge_kind::pointer || kind == edge_kind::pointer_and_ends || kind == edge_kind::block);
  }
  /// Whether it is not null, and has a count of zero.
  [[nodiscard]] bool is_empty_array() const noexcept {
    return (kind == edge_kind::pointer || kind == edge_kind::pointer_and_ends) && size == 0 && target != 0;
  }
  [[nodiscard]] bool is_to_empty_object() const noexcept { return is_empty_array() && !has(flags, edge_flag::array); }
  /// Whether its bytes are described with `.out()`.
  [[nodiscard]] bool is_out() const noexcept {
    return kind == edge_kind::exclusion ? has(flows, flow::send) : has_block() && !has(flows, flow::send | flow::spare);
  }
  /// See plan/rooms.hpp.
  [[nodiscard]] bool is_room() const noexcept { return kind == edge_kind::scratch && has(flags, edge_flag::frozen); }
  /// Whether it is a `link()`, and not a pointer that the walk merely did not follow.
  [[nodiscard]] bool is_plain_link() const noexcept {
    return kind == edge_kind::link && has(flags, edge_flag::array) && !has(flags, edge_flag::frozen);
  }
  [[nodiscard]] std::size_t alignment() const noexcept { return std::size_t{1} << alignment_log; }
  [[nodiscard]] bool is_overaligned_link() const noexcept {
    return kind == edge_kind::link && alignment() > usual_alignment;
  }
  [[nodiscard]] range bytes() const noexcept { return {target, target + size}; }
  [[nodiscard]] std::uint64_t key() const noexcept { return slot; }

  [[nodiscard]] bool is_pointer() const noexcept {
    return kind == edge_kind::pointer || kind == edge_kind::pointer_and_ends || kind == edge_kind::link;
  }

  /// The others only say more about some slot, or some object.
  [[nodiscard]] bool has_slot() const noexcept { return kind != edge_kind::block && kind < edge_kind::exclusion; }

  /// How many bytes at `slot` are not a plain copy on the device.
  [[nodiscard]] std::size_t slot_size() const noexcept {
    if (kind == edge_kind::blank || kind == edge_kind::constant) return size;
    if (!has_slot()) return 0;
    return (kind == edge_kind::pointer_and_ends ? 3 : 1) * sizeof(address);
  }

  /// What a kernel may do with the slot.
  [[nodiscard]] patch_kind kind_of_patch() const noexcept {
    if (kind == edge_kind::blank || kind == edge_kind::scratch) return patch_kind::blank;
    if (has(flags, edge_flag::frozen)) return patch_kind::frozen;
    if (kind == edge_kind::code) return patch_kind::function;
    if (!has(flags, edge_flag::array)) return patch_kind::one;
    return kind == edge_kind::link ? patch_kind::link : patch_kind::many;
  }

  [[nodiscard]] std::size_t patch_count() const noexcept {
    if (kind == edge_kind::blank) return (size + patch::longest - 1) / patch::longest;
    return !has_slot() ? 0 : kind == edge_kind::pointer_and_ends ? 2 : 1;
  }

  friend bool operator==(const edge& a, const edge& b) noexcept {
    return std::memcmp(&a, &b, offsetof(edge, entry)) == 0;
  }
};

/// How a slot's value differs from the start of its block.
struct displacement {
  address offset = 0;
  address flags = 0;
  address flag_mask = 0;

  displacement() = default;
  displacement(const edge& pointer, const edge& by) noexcept
      : flags((pointer.target + by.target) & by.flag_mask), flag_mask(by.flag_mask) {
    offset = by.target - flags;
  }

  /// The slot's value if the block starts there. Null has only its flags.
  [[nodiscard]] address applied_to(address start) const noexcept {
    return start == 0 ? flags : ((start + offset) & ~flag_mask) | flags;
  }
  [[nodiscard]] address start_for(address value) const noexcept {
    return (value & ~flag_mask) == 0 ? 0 : (value & ~flag_mask) - offset;
  }
};

/// That of the slot whose edges these are. Most have none.
template <class Edges>
displacement displacement_in(const Edges& at_slot) noexcept {
  for (std::size_t index = 1; index < at_slot.size(); ++index) {
    if (at_slot[index].kind == edge_kind::displacement) return {at_slot[index - 1], at_slot[index]};
  }
  return {};
}

/// The bytes that one pointer leads to.
struct block {
  /// Among sorted blocks, so many follow one that `starts_batch`. They lie end to end, flow as it does, and need no
  /// greater alignment, so a layout can step over them.
  static constexpr std::size_t batch_size = 128;

  address first;
  std::uint64_t size : 42;
  std::uint64_t alignment_log : 5;
  std::uint64_t : 1;
  flow flows : 8;
  block_flag flags : 8;

  block() = default;
  block(range bytes, flow all_flows, block_flag all_flags = block_flag::none) noexcept {
    set(bytes.begin, pack(bytes.size(), 0, all_flows, all_flags));
  }

  /// The word of bit-fields. A size can be added to one that was made with none.
  static constexpr std::uint64_t pack(std::uint64_t bytes, std::uint64_t log_of_alignment, flow all_flows,
                                      block_flag all_flags) noexcept {
    return bytes | log_of_alignment << 42U | bits_of(all_flows) << 48U | bits_of(all_flags) << 56U;
  }
  /// The word for an edge's block.
  static std::uint64_t pack(const edge& e) noexcept {
    constexpr edge_flag shared = edge_flag::forced | edge_flag::array | edge_flag::glued;
    return pack(e.size, e.alignment_log, e.flows,
                static_cast<block_flag>(e.flags & shared) |
                    only_if(e.kind == edge_kind::exclusion, block_flag::excludes) |
                    only_if(has(e.flags, edge_flag::frozen), block_flag::frozen));
  }
  void set(address start, std::uint64_t packed) noexcept {
    first = start;
    store_bit_fields<8>(*this, packed);
  }

  [[nodiscard]] address end() const noexcept { return first + size; }
  [[nodiscard]] std::uint64_t key() const noexcept { return first; }
};

static_assert(sizeof(edge) == 32 && sizeof(block) == 16);

/// The flags of a pointer, from what its description says and the mode in which its block is reached.
constexpr edge_flag flags_of(slot_trait traits, access_mode reached = access_mode::none) noexcept {
  return only_if(has(traits, slot_trait::aligned), edge_flag::forced) |
         only_if(!has(traits, slot_trait::single), edge_flag::array) |
         only_if(has(traits, slot_trait::no_slot) && has(traits, slot_trait::owned), edge_flag::glued) |
         only_if(has(traits, slot_trait::frozen), edge_flag::frozen) |
         only_if(reached == access_mode::read_only, edge_flag::read_only);
}

/// Floating-point arrays are large and seldom hold counts, so partial transfers do not save their values for rules.
constexpr flow flows_of_elements(const view& type) noexcept {
  return type.structured ? flow::structured : only_if(type.name != "float" && type.name != "double", flow::rule_input);
}

/// The flows of a block that is reached in that mode.
constexpr flow flows_of(const reference& pointer, access_mode reached) noexcept {
  const bool comes_back = !has(reached, access_mode::in | access_mode::read_only);
  const bool leaf_out = has(pointer.traits, slot_trait::out) && !pointer.elements->structured;
  const flow back = has(pointer.traits, slot_trait::text) ? flow::back_if_changed : flow::back;
  return only_if(!leaf_out, flow::send) | only_if(comes_back, back) | flows_of_elements(*pointer.elements);
}

/// A link has `flow::back` if a kernel may write through it.
constexpr flow flows_of_link(slot_trait traits, access_mode reached) noexcept {
  return only_if(has(traits, slot_trait::link) && !has(traits, slot_trait::read_only | slot_trait::frozen) &&
                     !has(reached, access_mode::in),
                 flow::back);
}

/// A pointer to a base inside an object is a link in all but name; the array mark tells a true link from it.
constexpr edge_kind kind_of_unfollowed(address target, slot_trait traits) noexcept {
  return target != 0 || has(traits, slot_trait::link) ? edge_kind::link : edge_kind::pointer;
}

constexpr edge_kind kind_of_followed(slot_trait traits) noexcept {
  if (has(traits, slot_trait::no_slot)) return edge_kind::block;
  return has(traits, slot_trait::with_ends) ? edge_kind::pointer_and_ends : edge_kind::pointer;
}

}  // namespace ferry::detail
