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

enum class edge_kind : std::uint8_t {
  pointer,   ///< leads to a block; `size` is 0 if it is null or its count is zero
  vector,    ///< a pointer, followed by two more to the block's end
  link,      ///< `target` must lie in some block
  block,     ///< a block with no slot of its own: a capacity, a flexible array, or a complete polymorphic object
  scratch,   ///< leads to `size` bytes that exist only on the device
  blank,     ///< `size` bytes that are zero on the device
  constant,  ///< `size` bytes whose value is `target`
  code,      ///< `target` is a function or a vtable
};

enum class edge_flag : std::uint8_t {
  none = 0,
  forced = 1,   ///< the alignment comes from `.aligned`
  array = 2,    ///< not one object
  apart = 4,    ///< joins no run by touching it
  frozen = 8,   ///< a kernel must not change the pointer
  flawed = 16,  ///< a tolerant walk cut the block down to what is sound
  glued = 32,   ///< stays with the bytes before it
};
template <>
inline constexpr bool is_flag_set<edge_flag> = true;

struct edge {
  address slot;
  address target;
  // `pack` relies on these widths. No field may straddle a byte unless its type is wider.
  std::uint64_t size : 42;
  flow flows : 6;
  edge_kind kind : 4;
  std::uint64_t alignment_log : 5;
  edge_flag flags : 7;
  union {
    const site* entry;       ///< null in a table whose owner's entry is not at hand
    const code_table* code;  ///< for `edge_kind::code`
  };

  /// The word of bit-fields. A size can be added to one that was made with none.
  static constexpr std::uint64_t pack(std::uint64_t bytes, edge_kind what, std::size_t alignment, flow all_flows,
                                      edge_flag all_flags) noexcept {
    const auto log_of_alignment = static_cast<std::uint64_t>(std::countr_zero(alignment));
    return bytes | static_cast<std::uint64_t>(what) << 48U | log_of_alignment << 52U | bits_of(all_flows) << 42U |
           bits_of(all_flags) << 57U;
  }
  void set(std::uint64_t packed) noexcept { store_bit_fields<16>(*this, packed); }

  /// Stands for a slot that its object no longer has. No walk makes one.
  static edge absent_at(address where) noexcept {
    edge none{};
    none.slot = where;
    none.kind = edge_kind::blank;
    return none;
  }

  [[nodiscard]] bool has_block() const noexcept {
    return size != 0 && (kind == edge_kind::pointer || kind == edge_kind::vector || kind == edge_kind::block);
  }
  [[nodiscard]] range bytes() const noexcept { return {target, target + size}; }
  [[nodiscard]] std::uint64_t key() const noexcept { return slot; }

  [[nodiscard]] bool is_pointer() const noexcept {
    return kind == edge_kind::pointer || kind == edge_kind::vector || kind == edge_kind::link;
  }

  /// The size of a pointer's slot.
  [[nodiscard]] std::size_t pointer_size() const noexcept {
    return (kind == edge_kind::vector ? 3 : 1) * sizeof(address);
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
    return kind == edge_kind::block ? 0 : kind == edge_kind::vector ? 2 : 1;
  }

  friend bool operator==(const edge& a, const edge& b) noexcept {
    return std::memcmp(&a, &b, offsetof(edge, entry)) == 0;
  }
};

/// The bytes that one pointer leads to.
struct block {
  address first;
  std::uint64_t size : 42;
  std::uint64_t alignment_log : 5;
  std::uint64_t : 1;
  flow flows : 8;
  edge_flag flags : 8;

  /// The word of bit-fields. A size can be added to one that was made with none.
  static constexpr std::uint64_t pack(std::uint64_t bytes, std::uint64_t log_of_alignment, flow all_flows,
                                      edge_flag all_flags) noexcept {
    return bytes | log_of_alignment << 42U | bits_of(all_flows) << 48U | bits_of(all_flags) << 56U;
  }
  void set(address start, std::uint64_t packed) noexcept {
    first = start;
    store_bit_fields<8>(*this, packed);
  }

  [[nodiscard]] address end() const noexcept { return first + size; }
  [[nodiscard]] std::uint64_t key() const noexcept { return first; }
};

static_assert(sizeof(edge) == 32 && sizeof(block) == 16);

/// The flags of a pointer, from what its description says.
constexpr edge_flag flags_of(slot_trait traits) noexcept {
  return only_if(has(traits, slot_trait::aligned), edge_flag::forced) |
         only_if(!has(traits, slot_trait::single), edge_flag::array) |
         only_if(has(traits, slot_trait::frozen), edge_flag::frozen);
}

/// The flows of a block that is reached in that mode.
constexpr flow flows_of(const reference& pointer, access_mode reached) noexcept {
  const bool comes_back = !has(reached, access_mode::in | access_mode::read_only);
  const bool leaf_out = has(pointer.traits, slot_trait::out) && !pointer.elements->structured;
  const flow back = has(pointer.traits, slot_trait::text) ? flow::back_if_changed : flow::back;
  return only_if(!leaf_out, flow::send) | only_if(comes_back, back) |
         only_if(pointer.elements->structured, flow::structured);
}

/// A pointer to a polymorphic object is a link in all but name; the array mark tells a true link from it.
constexpr edge_kind kind_of_unfollowed(address target, slot_trait traits) noexcept {
  return target != 0 || has(traits, slot_trait::link) ? edge_kind::link : edge_kind::pointer;
}

constexpr edge_kind kind_of_followed(slot_trait traits) noexcept {
  if (has(traits, slot_trait::no_slot)) return edge_kind::block;
  return has(traits, slot_trait::with_ends) ? edge_kind::vector : edge_kind::pointer;
}

}  // namespace ferry::detail
