// Turns any frame into its edges and its children, and checks each count and pointer on the way.
#pragma once

#include "walk/walk_visitor.hpp"

#include <span>
#include <vector>

namespace ferry::detail {

class checking_visitor final : public walk_visitor {
 public:
  /// For a replay.
  explicit checking_visitor(const walk_settings& given) : walk_visitor(given) {}
  checking_visitor(const walk_settings& given, arena& memory, host_regions& known)
      : walk_visitor(given, &memory, &known) {}

  /// Throws `slot_error`, or whatever a rule throws.
  void evaluate(const frame& which, range window = everything, const std::byte* copy = nullptr);

  /// Those of the last frame, in the order of their slots.
  [[nodiscard]] std::span<const edge> edges() const noexcept { return {edges_.data(), edge_count_}; }

  /// These two carry over from one frame to the next.
  [[nodiscard]] bool met_flaw() const noexcept { return met_flaw_; }
  [[nodiscard]] bool met_scratch() const noexcept { return met_scratch_; }

 private:
  void pointer(const std::byte* slot, slot_trait traits) override;
  void on_reference(const reference& pointer) override;
  void blank(const std::byte* slot, std::size_t size) override;
  void constant(const std::byte* slot, std::size_t size) override;
  void code(const std::byte* slot, const code_table& table) override;
  std::span<const std::byte> searchable(const std::byte* slot, address target) override;
  address vtable_at(const std::byte* slot, address target) override;
  void refuse(const std::byte* slot, errc code, std::string_view problem) override;

  edge& add(const std::byte* slot, edge_kind kind, address target, std::size_t size, edge_flag flags,
            flow flows = flow::none, std::size_t alignment = 1);
  void review(edge& found);
  void sort_edges(const frame& which);
  std::size_t bytes_in(const reference& pointer, const count& elements, const char* noun);
  std::size_t alignment_of(const reference& pointer);
  std::size_t admit(const std::byte* slot, address target, std::size_t size, bool writable);
  void require_host_memory(const std::byte* slot, address target);
  void add_scratch(const reference& pointer, std::size_t size, std::size_t alignment);
  void add_elements(const reference& pointer, range bytes, access_mode reached);

  std::vector<edge> edges_;
  std::size_t edge_count_ = 0;
  bool in_order_ = true;
  bool flaw_pending_ = false;  // since the last edge
  bool met_flaw_ = false;
  bool met_scratch_ = false;
};

}  // namespace ferry::detail
