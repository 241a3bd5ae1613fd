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
#include <string>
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
  bool after_a_turn;       ///< the owner's entries that read through pointers may run; see `memory_source`
};

/// The holder of a mirror's root is the one view with no name.
inline bool is_root_holder(const view& type) noexcept { return type.name.empty(); }

/// Consecutive elements with slots, all seen through one view.
struct frame {
  static constexpr std::size_t most_elements = 256;
  static constexpr std::size_t largest_block = 0xFFFF;  ///< that a frame may stand in for
  static constexpr std::uint32_t no_parent = ~std::uint32_t{0};
  /// A seed has no pattern, and is seldom in the cache, so it takes as long as this many elements do.
  static constexpr std::size_t cost_of_seed = 8;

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
  [[nodiscard]] bool holds_root() const noexcept { return is_root_holder(*seen_as); }
  /// Elements within a capacity and past the count. They hold nothing yet, so they are not walked.
  [[nodiscard]] bool is_spare() const noexcept { return has(reached_as, access_mode::spare); }
  [[nodiscard]] bool comes_back() const noexcept { return !has(reached_as, access_mode::in | access_mode::read_only); }
  [[nodiscard]] range bytes() const noexcept {
    return {first, first + (elements - std::size_t{1}) * seen_as->size + seen_as->data_size};
  }

  [[nodiscard]] edge_list all_edges() const noexcept {
    return follows != nullptr ? edge_list(*follows, first, words, elements) : edge_list(listed);
  }
  [[nodiscard]] edge_list edges_in(range slots) const noexcept { return all_edges().within(slots); }
  [[nodiscard]] displacement displacement_at(address slot) const noexcept {
    return follows != nullptr ? displacement{} : displacement_in(edges_in({slot, slot + 1}));
  }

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
  /// Gives it the edges that an earlier frame with all its elements has for them, if those are kept by a pattern.
  void take_words_from(const frame& earlier) noexcept {
    follows = earlier.follows;
    if (follows != nullptr) words = earlier.words + (first - earlier.first) / seen_as->size * follows->words;
  }
};

static_assert(sizeof(frame) == 48);

inline constexpr std::size_t frame_look_ahead = 16;

/// Runs `visit(frame, index)` on frames in order, with their objects fetched ahead, until it returns false. The objects
/// are read `to_copies` bytes from where they are.
template <class Visit>
bool visit_in_order(const stable_vector<frame>& frames, range indices, const Visit& visit, address to_copies = 0) {
  const auto fetch = [=](const frame& later) {
    prefetch_object(later.first + to_copies, later.seen_as->size);
    // The rest of a scope's chain was most often made just before it. Fetching null costs a walk of the page tables.
    if (later.above != nullptr) prefetch(bytes_at(address_of(later.above) - 2 * sizeof(scope)), 3 * sizeof(scope));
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

/// The elements of a `.capacity()` that lie past the count, in a block that comes back.
struct spare_array {
  range bytes;
  const view* elements;
};

/// A problem at a slot of the frame being visited. Whoever knows the way to that frame makes it a `ferry::error`.
struct slot_error {
  errc code;
  address slot;
  std::string members;  ///< from the frame's element down to the slot, such as ".rows[2]"
  std::string problem;
};

struct flaw {
  std::size_t frame_index;
  slot_error problem;
};

/// What a walk met somewhere, so that later passes need not look for what it did not.
enum class graph_trait : std::uint16_t {
  none = 0,
  data_dependent = 1U << 0U,  // For these three, see `view`.
  has_dynamic_frames = 1U << 1U,
  reads_through_pointers = 1U << 2U,
  reads_outer = 1U << 3U,
  has_scratch = 1U << 4U,
  has_blanks = 1U << 5U,
  has_const_blocks = 1U << 6U,
  has_writable_links = 1U << 7U,
  has_unlisted_bytes = 1U << 8U,
  has_text = 1U << 9U,
  flawed = 1U << 10U,             ///< a walk that raises flaws would fail
  has_unsent_blocks = 1U << 11U,  ///< or may have, other than spare ones
  has_capacities = 1U << 12U,
  has_links = 1U << 13U,
  has_merged_ways = 1U << 14U,  ///< the frames of a long array or table stand for several ways to it
  has_overaligned_links = 1U << 15U,
};
template <>
inline constexpr bool is_flag_set<graph_trait> = true;

/// Whether some rule may find its count outside its own object.
constexpr bool rules_read_other_objects(graph_trait traits) noexcept {
  return has(traits, graph_trait::reads_outer | graph_trait::reads_through_pointers);
}

constexpr graph_trait graph_traits_of(edge_kind kind, flow flows, edge_flag flags, std::size_t alignment) noexcept {
  return only_if(kind == edge_kind::scratch, graph_trait::has_scratch | graph_trait::has_blanks) |
         only_if(kind == edge_kind::blank, graph_trait::has_blanks) |
         only_if(kind <= edge_kind::block && kind != edge_kind::link && !has(flows, flow::send | flow::spare),
                 graph_trait::has_unsent_blocks) |
         only_if(kind == edge_kind::exclusion && has(flows, flow::send), graph_trait::has_unsent_blocks) |
         only_if(has(flows, flow::spare), graph_trait::has_capacities) |
         only_if(has(flows, flow::back_if_changed), graph_trait::has_text) |
         only_if(has(flags, edge_flag::read_only), graph_trait::has_const_blocks) |
         only_if(kind == edge_kind::link && !has(flags, edge_flag::frozen), graph_trait::has_links) |
         only_if(kind == edge_kind::link && alignment > usual_alignment, graph_trait::has_overaligned_links) |
         only_if(kind == edge_kind::link && has(flows, flow::back), graph_trait::has_writable_links);
}

struct object_graph {
  /// The seeds come first, and every other frame comes after its parent.
  stable_vector<frame> frames;
  std::size_t seed_count = 0;
  /// The frames after these are there for their slots alone, and the blocks that they lead to do not travel.
  std::size_t followed_count = 0;
  std::size_t edge_count = 0;  ///< or up to twice as many as there are
  /// The only slots of each seed that were visited. Empty if all were.
  std::vector<range> windows;
  /// The seed is the holder of a mirror's root, which is no part of the image.
  bool from_root = false;
  std::vector<stage> stages;
  std::vector<view_use> uses;  ///< with repeats

  graph_trait traits = graph_trait::none;
  std::vector<spare_array> spare_arrays;
  std::vector<flaw> flaws;  ///< those that the walk was told to collect, in no order and with repeats
  /// The starts of the const blocks that come back because a non-const link leads into them, in order.
  std::vector<address> linked_const_blocks;

  std::vector<arena> storage;  ///< for edges, scopes and origins
  std::vector<std::shared_ptr<const pattern>> patterns;

  /// How many tasks a pass over all frames and their edges is worth.
  [[nodiscard]] std::size_t tasks() const noexcept {
    return std::min(tasks_for(edge_count + frames.size()), std::max<std::size_t>(frames.size(), 1));
  }
  /// Runs `work(share)` over shares of the frames' indices.
  template <class Work>
  void in_parallel(const Work& work) const {
    const std::size_t shares = tasks();
    parallel_for(shares, [&](std::size_t index, unsigned) { work(share_of(frames.size(), shares, index)); });
  }
  [[nodiscard]] std::size_t first_in_image() const noexcept { return from_root ? 1 : 0; }
  [[nodiscard]] range window_of(std::size_t index) const noexcept {
    return index < windows.size() ? windows[index] : everything;
  }
};

}  // namespace ferry::detail
