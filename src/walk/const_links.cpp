#include "walk/const_links.hpp"

#include "core/collect_from_edges.hpp"
#include "support/interval_map.hpp"

#include <algorithm>

namespace ferry::detail {

std::vector<address> const_blocks_with_writable_links(const object_graph& walked) {
  if (!has(walked.traits, graph_trait::has_const_blocks) || !has(walked.traits, graph_trait::has_writable_links))
    return {};
  const auto is_const = [](const edge& e) { return e.has_block() && has(e.flags, edge_flag::read_only); };
  const buffer<range> const_blocks = collect_from_edges<range>(walked, [&](const edge& e, const auto& emit) {
    if (is_const(e)) emit(e.bytes());
  });
  const std::span<const range> const_bytes(const_blocks.data(), merge_ranges(const_blocks));
  const buffer<address> targets = collect_from_edges<address>(walked, [&](const edge& e, const auto& emit) {
    if (e.kind != edge_kind::link || !has(e.flows, flow::back)) return;
    const auto holder = std::ranges::upper_bound(const_bytes, e.target, {}, &range::end);
    if (holder != const_bytes.end() && holder->contains(e.target)) emit(e.target);
  });
  if (targets.empty()) return {};

  std::ranges::sort(targets);
  const auto holds_a_target = [&](range bytes) {
    const address* found = std::ranges::lower_bound(targets, bytes.begin);
    return found != targets.end() && *found < bytes.end;
  };
  interval_set coming_back;
  for (const range bytes : collect_from_edges<range>(walked, [&](const edge& e, const auto& emit) {
         if (e.has_block() && has(e.flows, flow::any_back) && holds_a_target(e.bytes())) emit(e.bytes());
       })) {
    coming_back.insert(bytes);
  }
  const buffer<address> starts = collect_from_edges<address>(walked, [&](const edge& e, const auto& emit) {
    bool is_written = false;
    if (is_const(e)) coming_back.for_each_gap(e.bytes(), [&](range gap) { is_written |= holds_a_target(gap); });
    if (is_written) emit(e.target);
  });
  std::ranges::sort(starts);
  return {starts.begin(), std::ranges::unique(starts).begin()};
}

}  // namespace ferry::detail
