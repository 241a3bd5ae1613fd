#include "plan/link_alignment.hpp"

#include "core/collect_from_edges.hpp"
#include "plan/address_map.hpp"
#include "plan/placer.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace ferry::detail {
namespace {

constexpr unsigned usual_alignment_log = std::countr_zero(usual_alignment);

/// The log of a number that divides the distance by which a new layout moves the block.
unsigned kept_alignment_log(const block& one) noexcept {
  const auto on_host = static_cast<unsigned>(std::countr_zero(one.first));
  if (has(one.flags, block_flag::forced)) return std::min<unsigned>(one.alignment_log, on_host);
  const bool is_realigned = one.size >= large_array && on_host < usual_alignment_log;
  return std::max<unsigned>(one.alignment_log, is_realigned ? 0 : usual_alignment_log);
}

bool is_aligned_link(const edge& e) noexcept {
  return e.kind == edge_kind::link && e.target != 0 && e.target % e.alignment() == 0;
}

/// The first bytes of the links' targets that are aligned on the host, with at least that alignment, in order.
std::vector<block> aligned_targets(const object_graph& walked, std::span<const edge> outside, unsigned least_log) {
  const auto if_aligned = [&](const edge& e, const auto& emit) {
    if (!is_aligned_link(e) || e.alignment_log < least_log) return;
    block first_byte{};
    first_byte.set(e.target, block::pack(1, e.alignment_log, flow::none, block_flag::layout_only));
    emit(first_byte);
  };
  const buffer<block> own = collect_from_edges<block>(walked, if_aligned);
  std::vector<block> all(own.begin(), own.end());
  for (const edge& e : outside) if_aligned(e, [&](const block& target) { all.push_back(target); });
  std::ranges::sort(all, {}, &block::first);
  return all;
}

}  // namespace

std::vector<block> blocks_that_align_links(std::span<const block> blocks, const object_graph& walked,
                                           const other_links& others) {
  if (!has(walked.traits, graph_trait::has_links) && others.outside.empty()) return {};
  const auto is_realigned = [](const block& one) { return kept_alignment_log(one) < usual_alignment_log; };
  const bool needs_all_links = others.are_misaligned || !those_where(blocks, is_realigned).empty();
  if (!needs_all_links && !has(walked.traits, graph_trait::has_overaligned_links) &&
      std::ranges::none_of(others.outside, &edge::is_overaligned_link))
    return {};

  // For each alignment, how far the blocks so far reach that may not keep it.
  std::array<address, 32> reach{};
  const block* next = blocks.data();
  std::vector<block> wanted;
  for (const block& target : aligned_targets(walked, others.outside, needs_all_links ? 1 : usual_alignment_log + 1)) {
    for (; next != std::to_address(blocks.end()) && next->first <= target.first; ++next) {
      // A block that stays where it is may have been larger when it was put there.
      const unsigned kept = others.are_misaligned && !has(next->flags, block_flag::forced) ? next->alignment_log
                                                                                           : kept_alignment_log(*next);
      for (address& end : std::span(reach).subspan(kept + 1)) end = std::max(end, next->end());
    }
    if (reach[target.alignment_log] > target.first) wanted.push_back(target);
  }
  return wanted;
}

bool has_misaligned_link(const object_graph& walked, const address_map& image) {
  if (!has(walked.traits, graph_trait::has_links)) return false;
  // Each link takes a search, so for a large graph it is quicker to look at the runs first.
  const auto is_realigned = [](const segment& run) { return (run.offset - run.host) % usual_alignment != 0; };
  if (walked.edge_count > image.held.runs().size() / 16 && image.changes == nullptr &&
      !has(walked.traits, graph_trait::has_overaligned_links) && those_where(image.held.runs(), is_realigned).empty())
    return false;
  const auto if_misaligned = [&](const edge& e, const auto& emit) {
    if (is_aligned_link(e) && image.holds({e.target, e.target + 1}) && image.to_device(e.target) % e.alignment() != 0)
      emit(e.target);
  };
  return !collect_from_edges<address>(walked, if_misaligned).empty();
}

}  // namespace ferry::detail
