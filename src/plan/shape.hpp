// What a walk of a host structure finds: frames, which are the objects that it visited, and each frame's edges.
#pragma once

#include <ferry/detail/visitor.hpp>

#include "support/buffer.hpp"
#include "support/bytes.hpp"
#include "support/parallel.hpp"
#include "transfer/schedule.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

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
  edge_kind kind : 4;  // `set` relies on these widths
  std::uint64_t alignment_log : 5;
  std::uint64_t marks : 11;
  union {
    const site* entry;       ///< null in a table whose owner's entry is not at hand
    const code_table* code;  ///< for `edge_kind::code`
  };

  void set(std::uint64_t bytes, edge_kind what, std::uint64_t log_of_alignment, std::uint64_t all_marks) noexcept {
    store_bit_fields<16>(*this,
                         bytes | static_cast<std::uint64_t>(what) << 44U | log_of_alignment << 48U | all_marks << 53U);
  }

  [[nodiscard]] bool has_block() const noexcept {
    return size != 0 && (kind == edge_kind::pointer || kind == edge_kind::vector || kind == edge_kind::block);
  }
  [[nodiscard]] range block() const noexcept { return {target, target + size}; }
  [[nodiscard]] std::uint64_t key() const noexcept { return slot; }

  friend bool operator==(const edge& a, const edge& b) noexcept {
    return std::memcmp(&a, &b, offsetof(edge, entry)) == 0;
  }
};

/// The nearest object of each type on the way from the root, nearest first. No type is there twice, so `outer` costs
/// the number of types and not the depth.
struct scope {
  const type_tag* type;
  const std::byte* object;
  const scope* up;
};

/// The way to the rule of a table whose rule is an expression: run `owner`'s description again, and go in at `slot`.
struct table_origin {
  const view* owner_view;
  address owner;
  const scope* owner_scope;
  address slot;
  const view* table_view;
  const table_origin* up;  ///< the table that holds `slot`, if the owner does not
};

/// Consecutive elements with slots, all seen through one view.
struct frame {
  static constexpr std::size_t most_elements = 256;
  static constexpr std::uint32_t no_parent = ~std::uint32_t{0};

  address first;
  const view* seen_as;
  union {
    const scope* above;
    const table_origin* origin;  ///< if `is_table()`
  };
  const edge* edges;  ///< in the order of their slots
  std::uint32_t edge_count;
  std::uint32_t patch_count;
  std::uint32_t parent;
  std::uint16_t elements;
  std::uint8_t reached_as;            ///< `mode` bits
  std::uint8_t most_blocks_per_edge;  ///< 0 if no edge has a block, 2 if one is glued

  [[nodiscard]] bool is_table() const noexcept { return seen_as->visit == nullptr; }
  /// The holder of a mirror's root is the one view with no name.
  [[nodiscard]] bool holds_root() const noexcept { return seen_as->name.empty(); }
  /// Elements within a capacity and past the count. They hold nothing yet, so they are not walked.
  [[nodiscard]] bool is_spare() const noexcept { return (reached_as & mode::spare) != 0; }
  [[nodiscard]] bool comes_back() const noexcept { return (reached_as & (mode::in | mode::read_only)) == 0; }
  [[nodiscard]] range bytes() const noexcept {
    return {first, first + (elements - std::size_t{1}) * seen_as->size + seen_as->extent};
  }
  [[nodiscard]] std::span<const edge> all_edges() const noexcept { return {edges, edge_count}; }

  /// The edges whose slots lie in that range.
  [[nodiscard]] std::span<const edge> edges_in(range slots) const noexcept {
    const auto from = [&](address point) { return std::ranges::lower_bound(all_edges(), point, {}, &edge::slot); };
    return {from(slots.begin), from(slots.end)};
  }

  /// The elements that overlap `wanted`, which must be some, without their edges.
  [[nodiscard]] frame clipped_to(range wanted) const noexcept {
    const range both = wanted & bytes();
    const std::size_t skipped = (both.begin - first) / seen_as->size;
    frame part = *this;
    part.first += skipped * seen_as->size;
    part.elements = static_cast<std::uint16_t>((both.end - 1 - first) / seen_as->size + 1 - skipped);
    part.edge_count = part.patch_count = 0;
    return part;
  }
};

/// Frames up to `end` that were visited one after another, or all at once.
struct stage {
  std::size_t end;
  bool parallel;
};

/// An entry, in a frame of one view, led to elements of another. Reports get their type names from these.
struct view_use {
  const site* entry;
  const view* from;
  const view* to;

  friend bool operator==(const view_use&, const view_use&) = default;
};

struct shape {
  /// The seeds come first, and every other frame comes after its parent.
  pile<frame> frames;
  std::size_t seed_count = 0;
  std::size_t edge_count = 0;
  /// The only slots of the seeds that were visited.
  range window = everything;
  /// The seed is the holder of a mirror's root, which is no part of the image.
  bool from_root = false;
  std::vector<stage> stages;
  std::vector<view_use> uses;  ///< with repeats

  bool data_dependent = false;   ///< some view is
  bool has_open_frames = false;  ///< some frame is spare or dynamic
  bool has_scratch = false;
  bool flawed = false;  ///< a tolerant walk met something that a strict one would refuse

  std::vector<arena> storage;  ///< for edges, scopes and origins

  /// How many tasks a pass over all frames and their edges is worth.
  [[nodiscard]] std::size_t tasks() const noexcept {
    return std::min(tasks_for(edge_count + frames.size()), std::max<std::size_t>(frames.size(), 1));
  }
  [[nodiscard]] std::size_t first_in_image() const noexcept { return from_root ? 1 : 0; }
  [[nodiscard]] range window_of(std::size_t index) const noexcept { return index < seed_count ? window : everything; }
};

}  // namespace ferry::detail
