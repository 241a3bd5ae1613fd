#include "plan/plan.hpp"

#include "plan/patches.hpp"
#include "plan/revision.hpp"
#include "plan/rooms.hpp"
#include "plan/segments.hpp"
#include "support/interval_map.hpp"
#include "support/nearly_sorted.hpp"
#include "support/splice.hpp"
#include "support/text.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <vector>

namespace ferry::detail {

plan::plan(object_graph walked, sorted_blocks blocks, lineage origin, const patch_settings& settings)
    : graph_(std::move(walked)), lineage_(origin) {
  const trace_range traced("ferry: plan");
  FERRY_ASSERT(settings.image.changes == nullptr);
  sorted_frames frames = blocks.take_frames();
  const std::shared_ptr<const revision> revised = blocks.revised();
  {
    const sorted_blocks used = std::move(blocks);  // so that the patches can have their memory
    revised ? revise_segments(used, settings.image.held) : cut_segments(used, settings.image.held);
  }
  for (const spare_array& spare : graph_.spare_arrays) fillable_ranges_.push_back(spare.bytes);
  fillable_ranges_.resize(merge_ranges(fillable_ranges_));
  index_ = std::move(frames.keys);
  build_patches(frames.parts, settings, revised.get());
  graph_.traits |= only_if(!aim_at_rooms(rooms_in(graph_), settings.image, patches_), graph_trait::flawed);
}

void plan::cut_segments(const sorted_blocks& blocks, const layout& held) {
  if (made_the_layout() && held.uniform()) {
    by_host_ = held.shared_runs();
    sends_all_ = !has(graph_.traits, graph_trait::has_unsent_blocks | graph_trait::has_capacities);
    return;
  }
  cut_blocks cut = cut_into_segments(blocks, held);
  by_host_ = std::make_shared<const buffer<segment>>(std::move(cut.segments));
  if (cut.overlap) mixed_ranges_ = find_mixed_ranges(blocks);
  blocks_overlap_ = cut.overlap;
  sends_all_ = cut.are_all_sent;
  if (held.is_first()) return;
  by_offset_ = sort_nearly_sorted(segments_by_host());
  mark_padding(by_offset_, held);
}

void plan::revise_segments(const sorted_blocks& blocks, const layout& held) {
  const trace_range traced("ferry: splice segments");
  const revision& revised = *blocks.revised();
  const plan& earlier = *revised.earlier;
  cut_blocks cut = cut_into_segments(blocks, revised.new_runs ? *revised.new_runs : revised.old_runs);
  by_host_ = std::make_shared<const buffer<segment>>(
      splice<&segment::host, segment>(earlier.segments_by_host(), revised.old_segments, cut.segments));
  std::vector<segment> vacated = revised.old_segments;
  sort_bucket(std::span(vacated));
  sort_bucket(std::span(cut.segments));
  by_offset_ = splice<&segment::offset, segment>(earlier.segments(), vacated, cut.segments);
  mark_padding(by_offset_, held);

  if (cut.overlap) mixed_ranges_ = find_mixed_ranges(blocks);
  std::ranges::copy_if(earlier.mixed_ranges_, std::back_inserter(mixed_ranges_), [&](range bytes) {
    const std::span<const range> redone = ranges_overlapping(revised.redone, bytes);
    return redone.empty() || !redone.front().contains(bytes);
  });
  mixed_ranges_.resize(merge_ranges(mixed_ranges_));
  blocks_overlap_ = cut.overlap || earlier.blocks_overlap_;
  sends_all_ = cut.are_all_sent && earlier.sends_all_;
}

/// Taking frames in the order of their addresses gives the patches in order, unless frames overlap.
void plan::build_patches(std::span<const sorted_frames::part> parts, const patch_settings& settings,
                         const revision* revised) {
  // Frames of many elements fill few buckets, so a part with many patches is shared out again.
  struct task {
    std::span<const frame_key> keys;
    std::size_t first_patch;
  };
  std::vector<task> tasks;
  std::size_t patch_count = 0;
  for (const sorted_frames::part& part : parts) {
    const std::span<const frame_key> keys(index_.data() + part.keys.begin, part.keys.size());
    const bool has_long_frames = part.patches > 16 * keys.size();
    const std::size_t shares = std::min(keys.size(), has_long_frames ? tasks_for(part.patches) : 1);
    for (std::size_t index = 0, next = patch_count; index != shares; ++index) {
      const range share = share_of(keys.size(), shares, index);
      tasks.push_back({keys.subspan(share.begin, share.size()), next});
      if (index + 1 == shares) break;
      for (const frame_key& key : tasks.back().keys) next += graph_.frames[key.index].patch_count();
    }
    patch_count += part.patches;
  }
  const trace_range traced("ferry: patches");
  const auto comes_before = [](const patch& a, const patch& b) { return a.offset < b.offset; };
  patches_ = buffer<patch>(patch_count);
  std::vector<patch_findings> findings(tasks.size());
  std::atomic<bool> in_order{true};  // which the offsets of a later layout may upset
  parallel_for(tasks.size(), [&](std::size_t index, unsigned) {
    findings[index] =
        write_patches(graph_, tasks[index].keys, settings, revised, patches_.data() + tasks[index].first_patch);
    const patch* const end = patches_.data() + (index + 1 != tasks.size() ? tasks[index + 1].first_patch : patch_count);
    if (!settings.image.held.is_first() &&
        !std::is_sorted<const patch*>(patches_.data() + tasks[index].first_patch, end, comes_before))
      in_order = false;
  });

  std::vector<stray_pointer> strays;
  bool ascending = true;
  address reach = 0;
  for (std::size_t index = 0; index != tasks.size(); ++index) {
    const patch_findings& found = findings[index];
    strays.insert(strays.end(), found.strays.begin(), found.strays.end());
    pointer_count_ += found.pointers;
    longest_frame_ = std::max(longest_frame_, found.longest_frame);
    const bool overlaps_earlier_task = tasks[index].keys.front().first < reach;
    frames_overlap_ = frames_overlap_ || found.frames_overlap || overlaps_earlier_task;
    reach = std::max(reach, found.reach);
    ascending = ascending && found.ascending && !overlaps_earlier_task;
    const std::size_t first = tasks[index].first_patch;
    if (first != 0 && first != patch_count && comes_before(patches_[first], patches_[first - 1])) in_order = false;
  }
  has_strays_ = !strays.empty();
  if (has_strays_) graph_.traits |= only_if(report_strays(std::move(strays), graph_, settings), graph_trait::flawed);
  if (!ascending) return reconcile_patches();
  if (!in_order) patches_ = sort_nearly_sorted(patches());
}

void plan::reconcile_patches() {
  patches_ = sort_by_key(patches());

  // Of the patches for one slot, keep the one that says most: its kind sorts last, and it is unconditional.
  std::size_t kept = 0;
  for (patch next : patches_) {
    if (kept != 0 && patches_[kept - 1].offset == next.offset && patches_[kept - 1].size == next.size) {
      const patch& other = patches_[--kept];
      const bool is_pointer = other.kind >= patch_kind::link;
      if (is_pointer && other.value != 0) --pointer_count_;
      if (other.kind == next.kind && next.value == 0) next.value = other.value;
      if (is_pointer || other.kind == next.kind) next.conditional = next.conditional && other.conditional;
      if (other.kind == patch_kind::frozen) next.kind = patch_kind::frozen;
    }
    patches_[kept++] = next;
  }
  patches_.truncate(kept);
}

std::span<const patch> plan::patches_in(range offsets) const noexcept {
  const auto from = [&](std::uint64_t point) {
    return std::ranges::partition_point(patches(), [&](const patch& p) { return p.offset < point; });
  };
  return {from(offsets.begin), from(offsets.end)};
}

bool plan::repeats_dynamic_frame(const frame& inner) const {
  if (!frames_overlap_ || !has(graph_.traits, graph_trait::has_dynamic_frames)) return false;
  bool repeats = false;
  for_each_frame_in({inner.first, inner.first + 1}, [&](std::size_t index) {
    const frame& outer = graph_.frames[index];
    if (!outer.seen_as->dynamic || outer.seen_as->size <= inner.seen_as->size || !outer.bytes().contains(inner.bytes()))
      return;
    const edge_list own = inner.all_edges();
    repeats = repeats || (!own.empty() && std::ranges::equal(outer.edges_in(inner.bytes()), own));
  });
  return repeats;
}

std::string plan::path_of(address slot, const path_context& names) const {
  std::size_t best = graph_.frames.size();
  bool best_has_edge = false;
  for_each_frame_in({slot, slot + 1}, [&](std::size_t index) {
    const bool has_edge = !graph_.frames[index].edges_in({slot, slot + 1}).empty();
    if (std::pair(!has_edge, index) < std::pair(!best_has_edge, best))
      std::tie(best, best_has_edge) = std::pair(index, has_edge);
  });
  return best != graph_.frames.size() ? path_to_slot(graph_, best, slot, names) : std::string();
}

std::string path_to_block(const object_graph& walked, range bytes, const path_context& names) {
  for (std::size_t index = 0; index != walked.followed_count; ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.has_block() && e.bytes().overlaps(bytes)) return path_to_slot(walked, index, e.slot, names);
    }
  }
  return {};
}

error explain(const alignment_conflict& conflict, const object_graph& walked, const path_context& names) {
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (!e.has_block() || !has(e.flags, edge_flag::forced) || !conflict.blocks.contains(e.target)) continue;
      if (e.target % e.alignment() == 0) continue;
      return {errc::bad_alignment, path_to_slot(walked, index, e.slot, names),
              "it cannot start at a multiple of " + std::to_string(e.alignment()) +
                  ", because it overlaps a block that must move another way; align it on the host, or drop "
                  ".aligned()"};
    }
  }
  return {errc::bad_alignment, {}, "the blocks at " + address_text(conflict.blocks.begin) + " cannot all be aligned"};
}

layout lay_out(const sorted_blocks& blocks, const object_graph& walked, const path_context& names) {
  const trace_range traced("ferry: lay out");
  try {
    return {blocks, walked};
  } catch (const alignment_conflict& conflict) {
    throw explain(conflict, walked, names);
  }
}

}  // namespace ferry::detail
