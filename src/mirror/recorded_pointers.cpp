#include "mirror/recorded_pointers.hpp"

#include <algorithm>
#include <functional>

namespace ferry::detail {
namespace {

bool has_target(const edge& e) noexcept {
  return (e.is_pointer() || e.kind == edge_kind::block || e.kind == edge_kind::bridge) && e.target != 0;
}

constexpr auto slot_and_target = [](const edge& e) { return std::pair(e.slot, e.target); };

}  // namespace

std::vector<edge> roots_in(const transfer_history& history) {
  std::vector<edge> roots;
  for (const edge& e : history.current()->walked().frames[0].all_edges()) {
    if (e.has_block() && !has(e.flows, flow::spare)) roots.push_back(e);
  }
  return roots;
}

std::vector<edge> recorded_in(const transfer_history& history, std::span<const range> bytes) {
  std::vector<edge> found;
  for (const range slots : bytes) history.for_each_edge(slots, [&](const edge& e) { found.push_back(e); });
  return found;
}

std::vector<edge> follow_recorded(const transfer_history& history, std::vector<edge> start,
                                  std::span<const range> parts, function_ref<bool(const edge&)> admits) {
  interval_set visited;
  for (const range bytes : parts) visited.insert(bytes);
  interval_set visited_as_live = visited;
  const auto is_followed = [&](const edge& e) { return (has_target(e) || e.kind == edge_kind::scratch) && admits(e); };
  std::vector<edge> found = std::move(start);
  std::erase_if(found, std::not_fn(is_followed));
  const auto add = [&](const edge& e) {
    if (is_followed(e)) found.push_back(e);
  };
  for (std::size_t index = 0; index != found.size(); ++index) {
    const edge next = found[index];
    if (!next.has_block() || !has(next.flows, flow::structured)) continue;
    visited.for_each_gap(next.bytes(), [&](range gap) { history.for_each_edge(gap, add); });
    visited.insert(next.bytes());
    if (has(next.flows, flow::spare) || !history.has_elements_under_spare(next.bytes())) continue;
    visited_as_live.for_each_gap(next.bytes(), [&](range gap) { history.for_each_edge_under_spare(gap, add); });
    visited_as_live.insert(next.bytes());
  }
  return found;
}

std::vector<edge> follow_from_root(const transfer_history& history, std::span<const range> parts,
                                   function_ref<bool(const edge&)> admits) {
  const edge_list roots = history.current()->walked().frames[0].all_edges();
  return follow_recorded(history, {roots.begin(), roots.end()}, parts, admits);
}

pointer_set::pointer_set(std::vector<edge> pointers) : pointers_(std::move(pointers)) {
  std::ranges::sort(pointers_, {}, slot_and_target);
}

std::optional<std::size_t> pointer_set::size_at(const edge& other) const {
  std::optional<std::size_t> size;
  for (const edge& own : std::ranges::equal_range(pointers_, slot_and_target(other), {}, slot_and_target))
    size = std::max<std::size_t>(size.value_or(0), own.has_block() ? own.size : 0);
  return size;
}

pointer_counts::pointer_counts(std::span<const edge> pointers) {
  for (const edge& e : pointers) {
    if (has_target(e)) targets_.push_back(e.target);
  }
  std::ranges::sort(targets_);
}

std::ptrdiff_t pointer_counts::into(range bytes) const {
  std::ptrdiff_t count =
      std::ranges::upper_bound(targets_, bytes.end) - std::ranges::lower_bound(targets_, bytes.begin);
  for (auto next = changes_.lower_bound(bytes.begin); next != changes_.end() && next->first <= bytes.end; ++next)
    count += next->second;
  return count;
}

void pointer_counts::add(const edge& pointer, std::ptrdiff_t times) {
  if (has_target(pointer) && (changes_[pointer.target] += times) == 0) changes_.erase(pointer.target);
}

}  // namespace ferry::detail
