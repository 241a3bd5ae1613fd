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

/// An edge's marks. The low bits are the `flow` of its block.
namespace mark {
inline constexpr unsigned forced = 32;   ///< the alignment comes from `.aligned`
inline constexpr unsigned array = 64;    ///< not one object
inline constexpr unsigned apart = 128;   ///< joins no run by touching it
inline constexpr unsigned frozen = 256;  ///< a kernel must not change the pointer
inline constexpr unsigned flawed = 512;  ///< a tolerant walk cut the block down to what is sound
inline constexpr unsigned glued = 1024;  ///< stays with the bytes before it
}  // namespace mark

struct edge {
  address slot;
  address target;
  std::uint64_t size : 44;
  edge_kind kind : 4;  // `pack` relies on these widths
  std::uint64_t alignment_log : 5;
  std::uint64_t marks : 11;
  union {
    const site* entry;       ///< null in a table whose owner's entry is not at hand
    const code_table* code;  ///< for `edge_kind::code`
  };

  /// The word of bit-fields. A size can be added to one that was made with none.
  static constexpr std::uint64_t pack(std::uint64_t bytes, edge_kind what, std::size_t alignment,
                                      std::uint64_t all_marks) noexcept {
    const auto log_of_alignment = static_cast<std::uint64_t>(std::countr_zero(alignment));
    return bytes | static_cast<std::uint64_t>(what) << 44U | log_of_alignment << 48U | all_marks << 53U;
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
    if ((marks & mark::frozen) != 0) return patch_kind::frozen;
    if (kind == edge_kind::code) return patch_kind::function;
    if ((marks & mark::array) == 0) return patch_kind::one;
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
  std::uint64_t size : 44;
  std::uint64_t alignment_log : 5;
  std::uint64_t marks : 15;  ///< an edge's

  /// The word of bit-fields. A size can be added to one that was made with none.
  static constexpr std::uint64_t pack(std::uint64_t bytes, std::uint64_t log_of_alignment,
                                      std::uint64_t all_marks) noexcept {
    return bytes | log_of_alignment << 44U | all_marks << 49U;
  }
  void set(address start, std::uint64_t packed) noexcept {
    first = start;
    store_bit_fields<8>(*this, packed);
  }

  [[nodiscard]] address end() const noexcept { return first + size; }
  [[nodiscard]] std::uint64_t key() const noexcept { return first; }
};

/// The marks of a pointer, from what its description says.
constexpr unsigned marks_of(unsigned traits) noexcept {
  return ((traits & trait::aligned) != 0 ? mark::forced : 0) | ((traits & trait::single) != 0 ? 0 : mark::array) |
         ((traits & trait::frozen) != 0 ? mark::frozen : 0);
}

/// The flows of a block that is reached in that mode.
constexpr unsigned flows_of(const reference& pointer, unsigned reached) noexcept {
  const bool comes_back = (reached & (mode::in | mode::read_only)) == 0;
  const bool leaf_out = (pointer.traits & trait::out) != 0 && !pointer.elements->structured;
  const unsigned back = (pointer.traits & trait::text) != 0 ? flow::back_if_changed : flow::back;
  return (leaf_out ? 0 : flow::send) | (comes_back ? back : 0) | (pointer.elements->structured ? flow::structured : 0);
}

/// A pointer to a polymorphic object is a link in all but name; the array mark tells a true link from it.
constexpr edge_kind kind_of_unfollowed(address target, unsigned traits) noexcept {
  return target != 0 || (traits & trait::link) != 0 ? edge_kind::link : edge_kind::pointer;
}

constexpr edge_kind kind_of_followed(unsigned traits) noexcept {
  if ((traits & trait::no_slot) != 0) return edge_kind::block;
  return (traits & trait::with_ends) != 0 ? edge_kind::vector : edge_kind::pointer;
}

}  // namespace ferry::detail
