// What a survey of a device structure finds: a parcel for each followed pointer, and a fixup for each other slot.
//
// Rules are host code, so they run on host copies of the blocks. A block with slots has two. The raw copy holds what
// the device holds. In the seen copy, which is `self`, a pointer is null until its block has arrived, and then leads
// to that block's seen copy. Blocks that overlap may have separate copies; the clone joins them by their addresses.
#pragma once

#include <ferry/error.hpp>

#include "core/object_graph.hpp"

#include <string>

namespace ferry::detail {

/// The elements of a flexible array member lie in their holder's copies, and no slot points to them.
constexpr bool marks_trailing(slot_trait traits) noexcept {
  return (traits & (slot_trait::no_slot | slot_trait::part)) == (slot_trait::no_slot | slot_trait::part);
}

/// A vector's slot is its three pointers.
constexpr std::size_t pointers_in_slot(slot_trait traits) noexcept {
  return has(traits, slot_trait::with_ends) ? 3 : 1;
}

struct parcel;

/// A slot, known by its place in a parcel because the parcel's copies may move.
struct slot_place {
  parcel* holder;
  std::size_t offset;
  const char* member;  ///< from the element down to the slot; a leading dot may be left out
};

struct parcel {
  slot_place way;    ///< with no holder, this is the holder of the root
  address source;    ///< on the device
  std::size_t size;  ///< of the copies
  std::size_t room;  ///< of the block, with its spare capacity
  const view* seen_as;
  union {
    const scope* above;
    const table_origin* origin;  ///< if `is_table()`
  };
  std::uint64_t signature;  ///< of a table's rule
  std::byte* seen;
  std::byte* raw;
  union {
    parcel* next_sharer;  ///< during the survey: another parcel that uses this one's copies
    std::byte* home;      ///< afterwards: its place in the clone
  };
  std::uint32_t inset;  ///< from `source` to where the slot points, which may be a base class
  slot_trait traits;
  bool owns_copies : 1;
  bool on_host : 1;  ///< the source is host memory, which the device cannot read
  bool muted : 1;    ///< it lies beyond a host pointer, and is read only for the rules' sake

  [[nodiscard]] bool is_table() const noexcept { return seen_as->structured && seen_as->visit == nullptr; }
  [[nodiscard]] bool is_trailing() const noexcept { return marks_trailing(traits); }
  [[nodiscard]] range held() const noexcept { return {source, source + size}; }

  /// Aims the slot, in some copy of the holder, at some copy of this block.
  void aim(std::byte* holder_copy, const std::byte* copy) const noexcept;
};

/// Some of a parcel's elements: no more than a frame holds.
struct parcel_part {
  parcel* of;
  std::size_t first;
  std::size_t elements;

  /// In the seen copy.
  [[nodiscard]] frame as_frame() const noexcept;
};

enum class fixup_kind : std::uint8_t {
  blank,  ///< `size` bytes that are zero in the clone
  code,   ///< `value` is the host's function or vtable
  empty,  ///< `size` bytes of pointers to no elements, at `value`
  link,   ///< `value` must lie in some block
};

struct fixup {
  slot_place where;
  address value;
  std::uint64_t size : 56;
  fixup_kind kind : 8;
};

struct fetch_flaw {
  slot_place where;
  errc code;
  std::string problem;
};

}  // namespace ferry::detail
