// The part that a walk's two visitors share: its source and policy, and the children that a frame leads to.
#pragma once

#include "core/object_graph.hpp"
#include "support/machine.hpp"
#include "walk/frame_visitor.hpp"
#include "walk/walk_policy.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::detail {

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

  /// See `waiting_frame`.
  void set_turn(std::size_t next) noexcept { turn = next; }

  /// For a replay, whose blocks are as sound as the recorded ones that they are compared with.
  void trust_all_blocks() noexcept {
    usable_[0] = everything;
    trusts_all_blocks_ = true;
  }

 protected:
  /// `memory` is for the children's scopes. Without it no children are reported.
  walk_visitor(const memory_source& from, const walk_policy& given, arena* memory)
      : frame_visitor(given.objects, &from, rules::all),
        source(from),
        policy(given),
        storage(given.depth == walk_depth::all ? memory : nullptr),
        most_host_bytes(std::min(host_memory_size(), most_bytes)) {}
  ~walk_visitor() = default;

  /// True only if the source has already said that the block may be followed.
  [[nodiscard]] bool is_known_usable(address first, std::size_t size) const noexcept {
    return first - usable_[0].begin < usable_[0].size() && size <= usable_[0].end - first;
  }

  /// How many of those bytes, from the first on, may be followed.
  [[nodiscard]] std::size_t usable_from(address first, std::size_t size) {
    return is_known_usable(first, size) ? size : ask_about(first, size);
  }

  /// Whether a replay has met another target than the recorded one, which it must not read on trust.
  [[nodiscard]] bool is_new_in_replay(const std::byte* slot, address target) const noexcept {
    if (!trusts_all_blocks_) return false;
    const edge_list recorded = current().edges_in({home(slot), home(slot) + 1});
    return recorded.empty() || recorded.front().target != target;
  }

  /// Empty if the slot holds a function that is not listed. A vtable pointer in what rules see is always the host's.
  [[nodiscard]] std::optional<address> code_on_host(const std::byte* slot, const code_table& table) const {
    if (table.functions == nullptr) return load_word(slot);
    try {
      return load(slot) == 0 ? 0 : source.code_on_host(table, load(slot));
    } catch (const error& failure) {
      throw slot_error{failure.code(), home(slot), members(), failure.what()};
    }
  }

  [[nodiscard]] access_mode mode_below(const reference& pointer) const noexcept {
    const bool is_owned = has(pointer.traits, slot_trait::owned) || current().holds_root();
    const bool is_const = !pointer.elements->has_mutable && (has(pointer.traits, slot_trait::read_only) ||
                                                             (is_owned && has(reached_as, access_mode::read_only)));
    return (reached_as & access_mode::in) |
           only_if(is_const && !std::ranges::binary_search(policy.linked_const_blocks, pointer.target),
                   access_mode::read_only);
  }

  /// The flows that the current frame has and that elements inside it, with a direction of their own, must lack.
  [[nodiscard]] flow flows_excluded_from_inline(slot_trait traits) const noexcept {
    return only_if(has(traits, slot_trait::out), flow::send) |
           only_if(has(reached_as, access_mode::in) && current().comes_back(), flow::any_back);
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
    fetch_if_in_chain(first, pointer.elements->size);
    if (next_child_ == children_end_) make_room_for_children();
    child& added = *next_child_++;
    added.first = first;
    added.elements = elements;
    added.seen_as = pointer.elements;
    added.reached_as = reached;
    added.is_block = is_block;
    added.signature = pointer.signature != unknown_signature ? pointer.signature : signature_of_owner(pointer);
    added.unshared = has(pointer.traits, slot_trait::owned);
    if (pointer.elements->visit == nullptr) {
      added.origin = origin_of(pointer, turn != 0 || !arrives_in_rounds(), *storage);
    } else {
      added.above = shares_scope_with(*pointer.elements) ? current().above : scope_below(*storage);
    }
  }

  [[gnu::always_inline]] void fetch_if_in_chain(address first, std::size_t size) const noexcept {
    if (follows_a_chain_) prefetch_object(first, size);
  }

  /// Whether elements that the current slot leads to can do with the frame's own scope. It lacks only the object that
  /// holds the slot, if there is one. An object of the same view hides that from all below it, and with no expression
  /// in its rules cannot ask for it itself. So a list or a tree makes no scopes.
  [[nodiscard]] bool shares_scope_with(const view& type) const noexcept {
    if (current().is_table()) return false;
    return enclosing == nullptr || (&type == current().seen_as && !type.data_dependent && enclosing->up == nullptr &&
                                    enclosing->type->size == type.size);
  }

  const memory_source& source;
  const walk_policy& policy;
  arena* const storage;
  const std::size_t most_host_bytes;
  std::size_t turn = 0;

 private:
  [[gnu::noinline]] std::size_t ask_about(address first, std::size_t size) {
    if (first + size < first) return 0;
    const range block{first, first + size};
    auto* found = std::ranges::find_if(usable_, [&](range known) { return known.contains(block); });
    if (found == usable_.end()) *--found = source.usable_around(block);
    std::rotate(usable_.begin(), found, found + 1);
    return usable_[0].contains(first) ? std::min(size, usable_[0].end - first) : 0;
  }

  /// A callable's behaviour follows from the object whose rule it is, so owners with equal bytes give equal rules.
  [[nodiscard, gnu::noinline]] std::uint64_t signature_of_owner(const reference& pointer) const noexcept {
    const enclosure* owner = enclosing;
    if (owner == nullptr || current().is_table()) return home(pointer.slot);
    while (owner->up != nullptr) owner = owner->up;
    const std::size_t size = std::min(owner->type->size, current().bytes().end - home(owner->object));
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(owner->object + raw_distance), size}) +
           static_cast<std::uint64_t>(pointer.slot - owner->object);
  }

  [[gnu::noinline]] void make_room_for_children() {
    const std::size_t count = children_.size();
    children_.resize(2 * count + 4);
    next_child_ = children_.data() + count;
    children_end_ = children_.data() + children_.size();
  }

  std::array<range, 4> usable_{};  // the latest first
  std::vector<child> children_;
  child* next_child_ = nullptr;
  child* children_end_ = nullptr;
  std::vector<view_use> uses_;
  std::size_t next_use_ = 0;  // the likeliest, since entries come round in order
  bool follows_a_chain_ = false;
  bool trusts_all_blocks_ = false;
};

}  // namespace ferry::detail
