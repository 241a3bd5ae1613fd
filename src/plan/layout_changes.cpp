#include "plan/layout_changes.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {
namespace {

/// The segment whose key is the last up to `point`, if it reaches that far.
const segment* reaching(const std::map<std::uint64_t, segment>& segments, std::uint64_t point) noexcept {
  const auto after = segments.upper_bound(point);
  if (after == segments.begin()) return nullptr;
  const auto& [first, found] = *std::prev(after);
  return point - first <= found.size ? &found : nullptr;
}

}  // namespace

void layout_changes::add(const segment& run) {
  runs_.emplace(run.host, run);
  by_offset_.emplace(run.offset, run);
}

void layout_changes::add(const scratch_area& area) {
  scratch_.emplace(area.slot, area.offsets);
  areas_by_offset_.emplace(area.offsets.begin, area.as_occupant());
}

void layout_changes::absorb(layout_changes& later) noexcept {
  for (const address host : later.retired_) {
    if (const auto gone = runs_.extract(host)) by_offset_.erase(gone.mapped().offset);
  }
  for (const auto& [slot, offsets] : later.scratch_) scratch_.erase(slot);
  retired_.merge(later.retired_);
  runs_.merge(later.runs_);
  by_offset_.merge(later.by_offset_);
  areas_by_offset_.merge(later.areas_by_offset_);
  scratch_.merge(later.scratch_);
}

void layout_changes::clear() noexcept {
  runs_.clear();
  by_offset_.clear();
  areas_by_offset_.clear();
  retired_.clear();
  scratch_.clear();
}

const segment* layout_changes::find(address host) const noexcept {
  const segment* const own = reaching(runs_, host);
  if (own != nullptr && own->on_host().contains(host)) return own;
  const segment* const run = earlier_ != nullptr ? earlier_->find(host) : base_.find(host);
  return run == nullptr || is_retired(*run) || (own != nullptr && run->host != host) ? own : run;
}

const segment* layout_changes::occupant_at(std::uint64_t offset) const noexcept {
  if (const segment* own = reaching(by_offset_, offset)) return own;
  const segment* const found = earlier_ != nullptr ? earlier_->occupant_at(offset) : base_.occupant_at(offset);
  return found == nullptr || is_retired(*found) ? reaching(areas_by_offset_, offset) : found;
}

range layout_changes::scratch_for(address slot) const noexcept {
  if (const auto own = scratch_.find(slot); own != scratch_.end()) return own->second;
  return earlier_ != nullptr ? earlier_->scratch_for(slot) : base_.scratch_for(slot);
}

void layout_changes::for_each_run_at(range bytes, function_ref<void(const segment&)> use) const {
  FERRY_ASSERT(earlier_ == nullptr);
  const std::span<const segment> all = base_.runs();
  for (const segment* run = first_ending_after<&segment::on_host>(all, bytes.begin - 1);
       run != std::to_address(all.end()) && run->host <= bytes.end; ++run) {
    if (!retired_.contains(run->host)) use(*run);
  }
  const segment* const first = reaching(runs_, bytes.begin - 1);
  for (auto next = runs_.lower_bound(first != nullptr ? first->host : bytes.begin);
       next != runs_.end() && next->first <= bytes.end; ++next) {
    use(next->second);
  }
}

/// Those of the base, in order.
std::vector<segment> layout_changes::retired_runs() const {
  std::vector<segment> runs;
  for (const address host : retired_) {
    if (const segment* run = base_.find(host); run != nullptr && run->host == host) runs.push_back(*run);
  }
  return runs;
}

std::vector<range> layout_changes::changed_bytes() const {
  std::vector<range> all;
  for (const auto& [host, run] : runs_) all.push_back(run.on_host());
  for (const segment& run : retired_runs()) all.push_back(run.on_host());
  return all;
}

layout layout_changes::merged() const {
  FERRY_ASSERT(earlier_ == nullptr);
  std::vector<segment> dropped = retired_runs();
  std::vector<segment> added;
  for (const auto& [host, run] : runs_) added.push_back(run);
  for (const scratch_area& area : base_.scratch()) {
    const segment* const run = base_.occupant_at(area.offsets.begin);
    if (run != nullptr && run->in_room && !is_retired(*run)) added.push_back(dropped.emplace_back(*run));
  }
  std::ranges::sort(dropped, {}, &segment::host);
  buffer<segment> runs(added.size());
  std::ranges::partial_sort_copy(added, runs, {}, &segment::host, &segment::host);

  // An area that has passed to another slot must not be listed twice.
  std::vector<scratch_area> scratch;
  for (const scratch_area& area : base_.scratch()) {
    if (!scratch_.contains(area.slot) && !areas_by_offset_.contains(area.offsets.begin)) scratch.push_back(area);
  }
  for (const auto& [slot, offsets] : scratch_) {
    if (!offsets.empty()) scratch.push_back({slot, offsets});
  }
  return {base_, dropped, {std::move(runs), std::move(scratch), 0, base_.listed()}};
}

}  // namespace ferry::detail
