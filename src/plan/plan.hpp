// A plan is a graph, made ready for the transfer engine: its segments, its patches, and its frames by address.
#pragma once

#include "core/address_map.hpp"
#include "core/object_graph.hpp"
#include "core/schedule.hpp"
#include "device/code_map.hpp"
#include "plan/blocks.hpp"
#include "support/function_ref.hpp"
#include "walk/path.hpp"

#include <span>
#include <string>

namespace ferry::detail {

struct patch_settings {
  const address_map& image;
  code_map& code;
  path_context names;
  /// A link that leads nowhere is null, and no error.
  bool tolerant = false;
  /// Whether that is so of this link in any case.
  const function_ref<bool(const edge&)>* excused = nullptr;
};

class plan {
 public:
  /// The plan that the layout was made from may share its runs.
  enum class lineage { made_the_layout, later };

  /// Throws `errc::dangling_link`, and the errors of code that cannot be translated.
  plan(object_graph walked, sorted_blocks blocks, lineage origin, const patch_settings& settings);

  [[nodiscard]] const object_graph& walked() const noexcept { return graph_; }
  [[nodiscard]] std::span<const segment> segments() const noexcept { return segments_; }
  [[nodiscard]] std::span<const patch> patches() const noexcept { return patches_; }
  [[nodiscard]] std::size_t pointer_count() const noexcept { return pointer_count_; }
  /// A strict walk of the same structure would fail.
  [[nodiscard]] bool flawed() const noexcept { return graph_.flawed; }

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

  /// Calls `use(segment)` for the part of each segment that lies in the host range.
  template <class Use>
  void for_each_segment_in(range wanted, const Use& use) const {
    const segment* const end = segments_.data() + segments_.size();
    for (const segment* s = first_ending_after<&segment::on_host>(segments_, wanted.begin);
         s != end && s->host < wanted.end; ++s) {
      const range part = s->on_host() & wanted;
      use(segment{part.begin, s->offset + (part.begin - s->host), part.size(), s->flows & ~flow::after_padding});
    }
  }

  /// The patches that start in that range of the image.
  [[nodiscard]] std::span<const patch> patches_in(range offsets) const noexcept;

  [[nodiscard]] std::string path_of(address slot, const path_context& names) const;

 private:
  void build_patches(std::span<const sorted_frames::part> parts, const patch_settings& settings);
  void reconcile_patches();

  object_graph graph_;
  buffer<segment> own_segments_;
  std::span<const segment> segments_;
  buffer<patch> patches_;
  buffer<frame_key> index_;
  std::size_t longest_frame_ = 0;
  bool frames_overlap_ = false;
  std::size_t pointer_count_ = 0;
};

/// Lays out the blocks of a first walk. Throws `errc::bad_alignment`.
layout lay_out(const sorted_blocks& blocks, const object_graph& walked, const path_context& names);

}  // namespace ferry::detail
