// What a walk of a host structure finds: frames, which are the objects that it visited, and each frame's edges.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>

#include "core/edge.hpp"
#include "core/pattern.hpp"
#include "support/buffer.hpp"
#include "support/bytes.hpp"
#include "support/parallel.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace ferry::detail {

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
  static constexpr std::size_t largest_block = 0xFFFF;  ///< that a frame may stand in for
  static constexpr std::uint32_t no_parent = ~std::uint32_t{0};

  address first;
  const view* seen_as;
  union {
    const scope* above;
    const table_origin* origin;  ///< if `is_table()`
  };
  /// With a pattern the edges are kept as its words, and without one as a list.
  const pattern* follows;
  union {
    const std::uint64_t* words;
    const listed_edges* listed;  ///< null if there are none
  };
  std::uint32_t parent;
  std::uint16_t elements;
  access_mode reached_as;
  bool is_block;  ///< it stands in for the block of the edge that led to it

  [[nodiscard]] bool is_table() const noexcept { return seen_as->visit == nullptr; }
  /// The holder of a mirror's root is the one view with no name.
  [[nodiscard]] bool holds_root() const noexcept { return seen_as->name.empty(); }
  /// Elements within a capacity and past the count. They hold nothing yet, so they are not walked.
  [[nodiscard]] bool is_spare() const noexcept { return has(reached_as, access_mode::spare); }
  [[nodiscard]] bool comes_back() const noexcept { return !has(reached_as, access_mode::in | access_mode::read_only); }
  [[nodiscard]] range bytes() const noexcept {
    return {first, first + (elements - std::size_t{1}) * seen_as->size + seen_as->extent};
  }

  [[nodiscard]] edge_list all_edges() const noexcept {
    return follows != nullptr ? edge_list(*follows, first, words, elements) : edge_list(listed);
  }
  [[nodiscard]] edge_list edges_in(range slots) const noexcept { return all_edges().within(slots); }

  [[nodiscard]] std::size_t patch_count() const noexcept {
    if (follows != nullptr) return follows->patches * elements;
    return listed != nullptr ? listed->patch_count : 0;
  }

  /// The elements that overlap `wanted`, which must be some, without their edges.
  [[nodiscard]] frame clipped_to(range wanted) const noexcept {
    const range both = wanted & bytes();
    const std::size_t skipped = (both.begin - first) / seen_as->size;
    frame part = *this;
    part.first += skipped * seen_as->size;
    part.elements = static_cast<std::uint16_t>((both.end - 1 - first) / seen_as->size + 1 - skipped);
    part.follows = nullptr;
    part.listed = nullptr;
    part.is_block = false;
    return part;
  }
};

inline constexpr std::size_t frame_look_ahead = 16;

/// Runs `visit(frame, index)` on frames in order, with their objects fetched ahead, until it returns false.
template <class Visit>
bool visit_in_order(const stable_vector<frame>& frames, range indices, const Visit& visit) {
  const auto fetch = [](const frame& later) {
    prefetch_object(later.first, later.seen_as->size);
    __builtin_prefetch(later.above);
  };
  while (!indices.empty()) {
    const std::span<frame> some = frames.contiguous(indices);
    for (const frame& early : some.first(std::min(some.size(), frame_look_ahead)).subspan(1)) fetch(early);
    for (std::size_t at = 0; at != some.size(); ++at) {
      if (at + frame_look_ahead < some.size()) fetch(some[at + frame_look_ahead]);
      if (!visit(some[at], indices.begin + at)) return false;
    }
    indices.begin += some.size();
  }
  return true;
}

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

struct object_graph {
  /// The seeds come first, and every other frame comes after its parent.
  stable_vector<frame> frames;
  std::size_t seed_count = 0;
  /// The frames after these are there for their slots alone, and the blocks that they lead to do not travel.
  std::size_t followed_count = 0;
  std::size_t edge_count = 0;  ///< or up to twice that: it only sizes tasks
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
  std::vector<std::unique_ptr<pattern>> patterns;

  /// How many tasks a pass over all frames and their edges is worth.
  [[nodiscard]] std::size_t tasks() const noexcept {
    return std::min(tasks_for(edge_count + frames.size()), std::max<std::size_t>(frames.size(), 1));
  }
  [[nodiscard]] std::size_t first_in_image() const noexcept { return from_root ? 1 : 0; }
  [[nodiscard]] range window_of(std::size_t index) const noexcept { return index < seed_count ? window : everything; }
};

}  // namespace ferry::detail
