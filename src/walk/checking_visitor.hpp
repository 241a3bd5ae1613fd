// Turns any frame into its edges and its children, and checks each count and pointer on the way.
#pragma once

#include "walk/walk_visitor.hpp"

#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

class checking_visitor final : public walk_visitor {
 public:
  /// Children and their scopes are found only if there is `memory` for them.
  checking_visitor(const memory_source& from, const walk_policy& given, arena* memory = nullptr)
      : walk_visitor(from, given, memory) {}

  /// Throws `slot_error`, or whatever a rule throws. False if the frame is a table that its owner no longer leads to.
  bool evaluate(const frame& which, range window = everything) { return evaluate(which, window, read_elements(which)); }
  bool evaluate(const frame& which, range window, element_bytes elements);

  /// Those of the last frame, in the order of their slots.
  [[nodiscard]] std::span<const edge> edges() const noexcept { return {edges_.data(), edge_count_}; }
  [[nodiscard]] std::span<const slot_error> flaws() const noexcept { return flaws_; }
  [[nodiscard]] std::span<const spare_array> spare_arrays() const noexcept { return spare_arrays_; }
  /// What the last frame waits for. Unless both are empty, it must be visited again.
  [[nodiscard]] std::span<const range> unfinished_searches() const noexcept { return searches_; }
  [[nodiscard]] std::span<const waiting_entry> waiting_entries() const noexcept { return waiting_entries_; }

  /// What the edges and rules of all frames have shown.
  [[nodiscard]] graph_trait traits_seen() const noexcept { return traits_seen_; }

 private:
  bool admits(const entry_preview& entry) override;
  bool admits_displaced() override;
  void pointer(const std::byte* slot, slot_trait traits) override { checking_visitor::link(slot, traits, 1); }
  void link(const std::byte* slot, slot_trait traits, std::size_t alignment) override;
  void on_reference(const reference& pointer) override;
  void blank(const std::byte* slot, std::size_t size) override;
  void constant(const std::byte* slot, std::size_t size) override;
  void code(const std::byte* slot, const code_table& table) override;
  void inline_block(const std::byte* first, std::size_t size, slot_trait traits) override;
  std::span<const std::byte> searchable(const std::byte* slot, address target) override;
  address vtable_at(const std::byte* slot, address target) override;
  void refuse(const std::byte* slot, errc code, std::string_view problem) override;
  void refuse(const std::byte* slot, const refusal& why);
  void wait_for_more(range searched) override { searches_.push_back(searched); }
  void on_outer(range object) override;

  bool run_from_start(const frame& which, range window, element_bytes elements);
  bool has_its_turn(const entry_preview& entry);
  bool can_run_rule(const entry_preview& entry);
  [[nodiscard]] bool points_into(range element, const entry_preview& entry) const noexcept;
  edge& add(const std::byte* slot, edge_kind kind, address target, std::size_t size, edge_flag flags,
            flow flows = flow::none, std::size_t alignment = 1);
  void review(edge& found);
  void add_displacement(const std::byte* slot);
  void sort_edges(const frame& which);
  [[nodiscard]] std::size_t element_of(const std::byte* slot) const noexcept;
  std::size_t bytes_in(const reference& pointer, const count& elements, const char* noun);
  std::size_t alignment_of(const reference& pointer);
  std::size_t usable_part(const reference& pointer, std::size_t size);
  void add_block(const reference& pointer, std::size_t live, std::size_t room, std::size_t alignment);
  [[nodiscard]] count joined_rows(const reference& pointer);
  void add_further_rows(const reference& first_row, std::size_t size);
  void on_block(const reference& pointer);
  void add_elements(const reference& pointer, range bytes, access_mode reached);

  std::vector<edge> edges_;
  std::size_t edge_count_ = 0;
  std::vector<slot_error> flaws_;
  std::vector<spare_array> spare_arrays_;
  graph_trait traits_seen_ = graph_trait::none;
  std::optional<std::size_t> flawed_element_;
  bool in_order_ = true;
  std::vector<range> searches_;
  std::vector<waiting_entry> waiting_entries_;
  std::vector<const site*> readers_;          // the frame's entries that read through pointers, in the order met
  std::vector<const site*> refused_readers_;  // those that ask for an outer object with a flaw behind it
  std::optional<std::size_t> running_reader_;
  // These two are about what has happened since the last edge.
  bool flaw_pending_ = false;
  bool searched_ = false;
};

}  // namespace ferry::detail
