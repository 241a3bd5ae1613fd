// The part that a walk's two visitors share: its settings, and the children that a frame leads to.
#pragma once

#include "core/object_graph.hpp"
#include "device/backend.hpp"
#include "plan/layout.hpp"
#include "support/machine.hpp"
#include "walk/frame_visitor.hpp"
#include "walk/host_regions.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::detail {

/// The problem that `pull` reports for a change by the host.
inline std::string host_has(std::string_view change) {
  return "the host has " + std::string(change) +
         " since the last push or pull; undo that, or call push() or rebuild() first";
}

/// Compares the edges of a walk with those of an earlier one.
class edge_check {
 public:
  /// Returns what is wrong with the edge, or nothing. It may shorten the edge's block. Any thread may call it.
  virtual std::string review(edge& found, const frame_visitor& by) const = 0;
  /// For a frame whose data decide which slots it has, once all those in `window` are found. Returns one that must not
  /// have come or gone.
  [[nodiscard]] virtual std::optional<address> review_slots(std::span<const edge> found, range window,
                                                            const frame_visitor& by) const = 0;

 protected:
  ~edge_check() = default;
};

struct walk_settings {
  backend& device;
  const context& objects;
  /// If given, only memory that this layout holds is read or followed.
  const layout* bounds = nullptr;
  /// If given, each block is probed.
  const memory_map* mappings = nullptr;
  /// Whatever is unsound is cut down to what is sound, and marked, and is no error.
  bool tolerant = false;
  /// The edges are only compared with an earlier walk's, so whether `bounds` holds them need not be asked.
  bool replaying = false;
  const edge_check* judge = nullptr;
  /// Only the seeds are visited.
  bool shallow = false;
  /// A table that its owner no longer leads to has no edges, and is no error.
  bool tables_may_be_lost = false;
};

/// Elements that a frame leads to. Some may have been visited already.
struct child {
  address first;
  std::size_t elements;
  const view* seen_as;
  union {
    const scope* above;
    const table_origin* origin;
  };
  std::uint64_t signature;  ///< of a table's rule
  access_mode reached_as;
  bool unshared;
  bool is_block;  ///< no edge reports its block, so a frame must stand in for that
};

class walk_visitor : public frame_visitor {
 public:
  /// Children are about to be visited, with too little else to do meanwhile, so they are fetched as soon as found.
  void follow_a_chain(bool narrow) noexcept { follows_a_chain_ = narrow; }

  /// Those of the last frame.
  [[nodiscard]] std::span<const child> children() const noexcept { return {children_.data(), next_child_}; }
  /// Those of all frames.
  [[nodiscard]] std::span<const view_use> uses() const noexcept { return uses_; }

 protected:
  /// For a replay, which reports no children and asks nothing about memory.
  explicit walk_visitor(const walk_settings& given) : walk_visitor(given, nullptr, nullptr) {}
  /// `memory` is for the children's scopes.
  walk_visitor(const walk_settings& given, arena* memory, host_regions* known)
      : frame_visitor(given.objects, false),
        settings(given),
        storage(given.shallow ? nullptr : memory),
        regions(known),
        most_host_bytes(std::min(host_memory_size(), most_bytes)) {}
  ~walk_visitor() = default;

  [[nodiscard]] access_mode mode_below(slot_trait traits) const noexcept {
    const access_mode inherited =
        access_mode::in | only_if(has(traits, slot_trait::part) || current().holds_root(), access_mode::read_only);
    return (reached_as & inherited) | only_if(has(traits, slot_trait::read_only), access_mode::read_only);
  }

  void note_use(const view* elements) {
    const view_use use{current_entry(), current().seen_as, elements};
    for (std::size_t tries = uses_.size(); tries != 0; --tries) {
      if (uses_[next_use_] == use) return;
      if (++next_use_ == uses_.size()) next_use_ = 0;
    }
    uses_.push_back(use);
  }

  void forget_children() noexcept { next_child_ = children_.data(); }

  /// Needs `storage`.
  [[gnu::always_inline]] void add_child(const reference& pointer, address first, std::size_t elements,
                                        access_mode reached, bool is_block = false) {
    child& added = add_child(*pointer.elements, first, elements, reached, is_block);
    added.signature = pointer.signature;
    added.unshared = has(pointer.traits, slot_trait::part);
    if (pointer.elements->visit == nullptr) {
      added.origin = origin_of(pointer, *storage);
    } else {
      added.above = shares_scope_with(*pointer.elements) ? current().above : scope_below(*storage);
    }
  }

  /// The caller gives it a scope. For more than one element it also says how they are shared.
  [[gnu::always_inline]] child& add_child(const view& type, address first, std::size_t elements, access_mode reached,
                                          bool is_block) {
    if (follows_a_chain_) prefetch_object(first, type.size);
    if (next_child_ == children_end_) make_room_for_children();
    child& added = *next_child_++;
    added.first = first;
    added.elements = elements;
    added.seen_as = &type;
    added.reached_as = reached;
    added.is_block = is_block;
    return added;
  }

  /// Whether elements that the current slot leads to can do with the frame's own scope. It lacks only the object that
  /// holds the slot, if there is one. An object of the same view hides that from all below it, and with no expression
  /// in its rules cannot ask for it itself. So a list or a tree makes no scopes.
  [[nodiscard]] bool shares_scope_with(const view& type) const noexcept {
    if (current().is_table()) return false;
    return enclosing == nullptr || (&type == current().seen_as && !type.data_dependent && enclosing->up == nullptr &&
                                    enclosing->type->size == type.size);
  }

  const walk_settings& settings;
  arena* const storage;
  host_regions* const regions;
  const std::size_t most_host_bytes;

 private:
  [[gnu::noinline]] void make_room_for_children() {
    const std::size_t count = children_.size();
    children_.resize(2 * count + 4);
    next_child_ = children_.data() + count;
    children_end_ = children_.data() + children_.size();
  }

  std::vector<child> children_;
  child* next_child_ = nullptr;
  child* children_end_ = nullptr;
  std::vector<view_use> uses_;
  std::size_t next_use_ = 0;  // the likeliest, since entries come round in order
  bool follows_a_chain_ = false;
};

}  // namespace ferry::detail
