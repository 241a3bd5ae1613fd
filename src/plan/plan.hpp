// A plan is a graph, made ready for the transfer engine: its segments, its patches, and its frames by address.
#pragma once

#include "core/object_graph.hpp"
#include "core/schedule.hpp"
#include "plan/address_map.hpp"
#include "plan/blocks.hpp"
#include "plan/placer.hpp"
#include "plan/rooms.hpp"
#include "support/function_ref.hpp"
#include "walk/path.hpp"
#include "walk/walk_policy.hpp"

#include <memory>
#include <span>
#include <string>

namespace ferry::detail {

/// What becomes of a pointer that is not null, and points into nothing that travels.
enum class empty_pointers { null, distinct };

struct patch_settings {
  const address_map& image;
  /// Gives the device's address of a function or a vtable. Without it the host's serves.
  const function_ref<address(const code_table&, address)>* translate_code;
  path_context names;
  empty_pointers empty = empty_pointers::null;
  /// Unless they are raised, a link that leads nowhere is taken for an empty pointer.
  on_flaw flaws = on_flaw::raise;
  /// Whether that is so of this link in any case.
  const function_ref<bool(const edge&)>* excused = nullptr;
};

/// That of a pointer whose block overlaps those bytes. Empty if there is none.
std::string path_to_block(const object_graph& walked, range bytes, const path_context& names);

class plan {
 public:
  /// The plan that the layout was made from may share its runs.
  enum class lineage { made_the_layout, later };

  /// Throws `errc::dangling_link`, and the errors of code that cannot be translated.
  plan(object_graph walked, sorted_blocks blocks, lineage origin, const patch_settings& settings);

  [[nodiscard]] const object_graph& walked() const noexcept { return graph_; }
  /// In the order of their offsets.
  [[nodiscard]] std::span<const segment> segments() const noexcept {
    return by_offset_.empty() ? segments_by_host() : by_offset_;
  }
  [[nodiscard]] std::span<const segment> segments_by_host() const noexcept { return *by_host_; }
  /// The bytes that ways with different directions lead to, in order.
  [[nodiscard]] std::span<const range> mixed_ranges() const noexcept { return mixed_ranges_; }
  /// The bytes of the spare elements that may come back, in order.
  [[nodiscard]] std::span<const range> fillable_ranges() const noexcept { return fillable_ranges_; }
  [[nodiscard]] std::span<const frame_key> frames_by_address() const noexcept { return index_; }
  [[nodiscard]] bool has_overlapping_frames() const noexcept { return frames_overlap_; }
  [[nodiscard]] bool has_overlapping_blocks() const noexcept { return blocks_overlap_; }
  /// True only if it sends every segment.
  [[nodiscard]] bool sends_all() const noexcept { return sends_all_; }
  /// Whether it has all that the image holds.
  [[nodiscard]] bool made_the_layout() const noexcept { return lineage_ == lineage::made_the_layout; }
  [[nodiscard]] std::span<const patch> patches() const noexcept { return patches_; }
  [[nodiscard]] schedule to_upload() const noexcept { return {segments(), patches()}; }
  [[nodiscard]] std::size_t pointer_count() const noexcept { return pointer_count_; }
  /// Whether some link leads to nothing in the image.
  [[nodiscard]] bool has_strays() const noexcept { return has_strays_; }
  /// A strict walk of the same structure would fail.
  [[nodiscard]] bool flawed() const noexcept { return has(graph_.traits, graph_trait::flawed); }

  /// Calls `use(index)` for each frame that overlaps the host range.
  template <class Use>
  void for_each_frame_in(range wanted, const Use& use) const {
    const frame_key* next = std::ranges::lower_bound(index_, wanted.begin, {}, &frame_key::first);
    if (frames_overlap_) {
      next = std::ranges::lower_bound(index_, wanted.begin - std::min(wanted.begin, longest_frame_), {},
                                      &frame_key::first);
    } else if (next != index_.begin()) {
      --next;
    }
    for (; next != index_.end() && next->first < wanted.end; ++next) {
      if (graph_.frames[next->index].bytes().overlaps(wanted)) use(std::size_t{next->index});
    }
  }

  /// Whether the frame lies in a larger one whose slots depend on its data, and only repeats some of its edges. Once
  /// that data has changed, as when a variant holds another type, only the larger frame knows what the bytes are.
  [[nodiscard]] bool repeats_dynamic_frame(const frame& inner) const;

  /// Calls `use(segment)` for the part of each segment that lies in the host range, and `on_gap(range)` for the rest.
  template <class Use, class OnGap>
  void for_each_segment_in(range wanted, const Use& use, const OnGap& on_gap) const {
    const std::span<const segment> all = segments_by_host();
    for (const segment* s = first_ending_after<&segment::on_host>(all, wanted.begin);
         !wanted.empty() && s != std::to_address(all.end()) && s->host < wanted.end; ++s) {
      if (s->host > wanted.begin) on_gap(range{wanted.begin, s->host});
      use(s->clipped_to(wanted));
      wanted.begin = s->on_host().end;
    }
    if (!wanted.empty()) on_gap(wanted);
  }
  template <class Use>
  void for_each_segment_in(range wanted, const Use& use) const {
    for_each_segment_in(wanted, use, [](range) {});
  }

  /// Null if none holds that byte.
  [[nodiscard]] const segment* segment_at(address host) const noexcept {
    const std::span<const segment> all = segments_by_host();
    const segment* const found = first_ending_after<&segment::on_host>(all, host);
    return found != std::to_address(all.end()) && found->host <= host ? found : nullptr;
  }

  /// The patches that start in that range of the image.
  [[nodiscard]] std::span<const patch> patches_in(range offsets) const noexcept;

  [[nodiscard]] std::string path_of(address slot, const path_context& names) const;

  [[nodiscard]] std::string path_to_block(range bytes, const path_context& names) const {
    return detail::path_to_block(graph_, bytes, names);
  }

 private:
  void cut_segments(const sorted_blocks& blocks, const layout& held);
  void revise_segments(const sorted_blocks& blocks, const layout& held);
  void build_patches(std::span<const sorted_frames::part> parts, const patch_settings& settings,
                     const revision* revised);
  void reconcile_patches();

  object_graph graph_;
  lineage lineage_;
  std::vector<range> mixed_ranges_;
  std::vector<range> fillable_ranges_;
  std::shared_ptr<const buffer<segment>> by_host_;
  buffer<segment> by_offset_;  // empty if the order is the same
  buffer<patch> patches_;
  buffer<frame_key> index_;
  std::size_t longest_frame_ = 0;
  bool frames_overlap_ = false;
  bool blocks_overlap_ = false;  // or may
  bool sends_all_ = false;
  bool has_strays_ = false;
  std::size_t pointer_count_ = 0;
};

using shared_plan = std::shared_ptr<const plan>;

/// The `errc::bad_alignment` that names the pointer at fault.
error explain(const alignment_conflict& conflict, const object_graph& walked, const path_context& names);

/// Lays out the blocks of a first walk. Throws `errc::bad_alignment`.
layout lay_out(const sorted_blocks& blocks, const object_graph& walked, const path_context& names);

}  // namespace ferry::detail
