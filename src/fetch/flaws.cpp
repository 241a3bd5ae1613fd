#include "fetch/flaws.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace ferry::detail {
namespace {

std::optional<refusal> check_block(range bytes, const device_source& memory) {
  const allocation_info& in = memory.allocations().at(bytes.begin);
  if (!in.kernels_can_read()) return in.why_unreadable(bytes.begin);
  if (bytes.size() <= in.bounds.end - bytes.begin) return std::nullopt;
  return refusal{errc::bad_count, "it takes " + in.shortage_of(bytes) + ", and the count in elements?"};
}

}  // namespace

std::optional<refusal> check_link(const edge& link, const device_source& memory) {
  const allocation_info& in = memory.allocations().at_or_before(link.target, allocation_table::certainty::pointer);
  return in.kernels_can_read() ? std::nullopt : std::optional(in.why_unreadable(link.target));
}

std::vector<flaw> all_flaws(const object_graph& walked, const device_source& memory, scratch_memory scratch) {
  std::vector<address> empty_arrays;
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.is_empty_array() && !has(e.flags, edge_flag::flawed)) empty_arrays.push_back(e.target);
    }
  }
  std::ranges::sort(empty_arrays);
  const auto check = [&](const frame& holder, const edge& e) -> std::optional<refusal> {
    if (e.has_block()) return check_block(e.bytes(), memory);
    if (e.kind == edge_kind::scratch && e.size != 0 && scratch == scratch_memory::checked) {
      const address target = holder.displacement_at(e.slot).start_for(
          load_word(holder.holds_root() ? bytes_at(e.slot) : memory.copies().at(e.slot).raw));
      return target != 0 ? check_block({target, target + e.size}, memory) : std::nullopt;
    }
    if (e.kind != edge_kind::link || e.target == 0) return std::nullopt;
    const bool is_excused =
        std::ranges::binary_search(empty_arrays, e.target) && !memory.inputs().wild_links().contains(e.slot);
    return is_excused ? std::nullopt : check_link(e, memory);
  };

  std::vector<flaw> flaws = walked.flaws;
  std::vector<bool> is_behind_host_pointer(walked.frames.size());
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    const frame& holder = walked.frames[index];
    is_behind_host_pointer[index] = index != 0 && (is_behind_host_pointer[holder.parent] ||
                                                   !memory.allocations().at(holder.first).kernels_can_read());
    if (is_behind_host_pointer[index]) continue;
    for (const edge& e : holder.all_edges()) {
      if (std::optional<refusal> why = check(holder, e))
        flaws.push_back({index, {why->code, e.slot, {}, std::move(why->problem)}});
    }
  }

  std::ranges::stable_sort(flaws, {}, [](const flaw& one) { return std::pair(one.frame_index, one.problem.slot); });
  std::set<std::pair<address, errc>> listed;
  std::erase_if(flaws, [&](const flaw& one) {
    return is_behind_host_pointer[one.frame_index] || !listed.emplace(one.problem.slot, one.problem.code).second;
  });
  return flaws;
}

}  // namespace ferry::detail
