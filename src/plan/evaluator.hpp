// Turns one frame into its edges and its children, and checks each count and pointer on the way.
#pragma once

#include "backend/backend.hpp"
#include "plan/frame_visitor.hpp"
#include "plan/layout.hpp"
#include "plan/shape.hpp"
#include "support/machine.hpp"

#include <array>
#include <string>
#include <vector>

namespace ferry::detail {

/// Compares the edges of a walk with those of an earlier one.
class referee {
 public:
  /// Returns what is wrong with the edge, or nothing. It may shorten the edge's block. Any thread may call it.
  virtual std::string review(edge& found, const frame_visitor& by) const = 0;

 protected:
  ~referee() = default;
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
  const referee* judge = nullptr;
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
  unsigned reached_as;
  bool unshared;
};

class evaluator final : public frame_visitor {
 public:
  /// Without `storage`, for their scopes, no children are reported.
  evaluator(const walk_settings& settings, arena* storage);

  /// Throws `slot_error`, or whatever a rule throws.
  void evaluate(const frame& which, range window = everything, const std::byte* copy = nullptr);

  /// Children are about to be visited, with too little else to do meanwhile, so they are fetched as soon as found.
  void follow_a_chain(bool narrow) noexcept { follows_a_chain_ = narrow; }

  /// In the order of their slots.
  [[nodiscard]] std::span<const edge> edges() const noexcept { return {first_edge_, next_edge_}; }
  /// Makes the edges last as long as the memory that `take_edge_memory` gives, and not only until the next frame.
  void keep_edges() noexcept { first_edge_ = next_edge_; }
  [[nodiscard]] arena take_edge_memory() noexcept { return std::move(edge_memory_); }
  [[nodiscard]] std::span<const child> children() const noexcept { return {children_.data(), child_count_}; }
  [[nodiscard]] std::size_t patch_count() const noexcept { return patch_count_; }
  [[nodiscard]] std::uint8_t most_blocks_per_edge() const noexcept { return most_blocks_per_edge_; }

  /// These three carry over from one frame to the next.
  [[nodiscard]] std::span<const view_use> uses() const noexcept { return uses_; }
  [[nodiscard]] bool met_flaw() const noexcept { return met_flaw_; }
  [[nodiscard]] bool met_scratch() const noexcept { return met_scratch_; }

 private:
  void pointer(const std::byte* slot, unsigned traits) override;
  void on_reference(const reference& pointer) override;
  void blank(const std::byte* slot, std::size_t size) override;
  void constant(const std::byte* slot, std::size_t size) override;
  void code(const std::byte* slot, const code_table& table) override;
  std::span<const std::byte> searchable(const std::byte* slot, address target) override;
  address vtable_at(const std::byte* slot, address target) override;
  void refuse(const std::byte* slot, errc code, std::string_view problem) override;

  edge& add(const std::byte* slot, edge_kind kind, address target, std::size_t size, unsigned marks,
            std::size_t alignment = 1);
  void make_room_for_edges();
  void on_any_reference(const reference& pointer);
  [[nodiscard]] bool is_known_host_memory(address target) const noexcept;
  void review(edge& found);
  [[nodiscard]] unsigned mode_below(unsigned traits) const noexcept;
  std::size_t bytes_in(const reference& pointer, const count& elements, const char* noun);
  std::size_t alignment_of(const reference& pointer);
  std::size_t admit(const std::byte* slot, address target, std::size_t size, bool writable);
  void require_host_memory(const std::byte* slot, address target);
  void add_scratch(const reference& pointer, std::size_t size, std::size_t alignment);
  void note_use(const view* elements);
  void add_child(const reference& pointer, range bytes, unsigned reached);

  const walk_settings& settings_;
  arena* storage_;
  std::size_t most_host_bytes_;
  bool unchecked_;  // no edge has to be reviewed, probed or held
  arena edge_memory_;
  edge* first_edge_ = nullptr;
  edge* next_edge_ = nullptr;
  edge* edge_limit_ = nullptr;
  std::vector<child> children_;
  std::size_t child_count_ = 0;
  std::vector<view_use> uses_;
  std::size_t next_use_ = 0;  // the likeliest, since entries come round in order
  std::size_t patch_count_ = 0;
  std::uint8_t most_blocks_per_edge_ = 0;
  bool follows_a_chain_ = false;
  bool in_order_ = true;
  bool flaw_pending_ = false;  // since the last edge
  bool met_flaw_ = false;
  bool met_scratch_ = false;
  std::array<std::uint32_t, 256> host_regions_{};  // a cache of regions known not to be device memory
};

}  // namespace ferry::detail
