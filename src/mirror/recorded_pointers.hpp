// The pointers that the device has, as far as the history knows. Nothing here reads the host, which may have freed what
// they lead to.
#pragma once

#include "mirror/transfer_history.hpp"
#include "support/function_ref.hpp"

#include <map>
#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// The edges from the root's holder that lead to blocks.
std::vector<edge> roots_in(const transfer_history& history);

/// The recorded edges in those bytes.
std::vector<edge> recorded_in(const transfer_history& history, std::span<const range> bytes);

inline constexpr auto any_edge = [](const edge&) { return true; };

/// Those of `start` that lead somewhere, and after them the recorded ones that they lead to. It passes over the slots
/// in `parts`, and over each edge that `admits` does not.
std::vector<edge> follow_recorded(const transfer_history& history, std::vector<edge> start,
                                  std::span<const range> parts, function_ref<bool(const edge&)> admits);

/// The same from the root.
std::vector<edge> follow_from_root(const transfer_history& history, std::span<const range> parts,
                                   function_ref<bool(const edge&)> admits);

/// Tells which pointers a structure has. The history cannot, since it also has what nothing leads to any more.
class pointer_set {
 public:
  explicit pointer_set(std::vector<edge> pointers);

  [[nodiscard]] bool empty() const noexcept { return pointers_.empty(); }
  /// That of the longest block that it has at the edge's slot and target. Nothing if it has no such pointer.
  [[nodiscard]] std::optional<std::size_t> size_at(const edge& other) const;
  /// The bytes of the edge's block that it does not have there.
  [[nodiscard]] range newly_reached_by(const edge& other) const {
    return {other.target + size_at(other).value_or(0), other.bytes().end};
  }

 private:
  std::vector<edge> pointers_;
};

/// Counts pointers by where they lead.
class pointer_counts {
 public:
  explicit pointer_counts(std::span<const edge> pointers);

  /// How many lead into those bytes, or to their end.
  [[nodiscard]] std::ptrdiff_t into(range bytes) const;
  void add(const edge& pointer, std::ptrdiff_t times);
  /// Whether so many have changed that counting afresh would be worth its time.
  [[nodiscard]] bool needs_recount() const noexcept { return changes_.size() > targets_.size() / 4 + 64; }

 private:
  std::vector<address> targets_;  // in order
  std::map<address, std::ptrdiff_t> changes_;
};

}  // namespace ferry::detail
