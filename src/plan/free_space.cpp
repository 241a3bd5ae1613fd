#include "plan/free_space.hpp"

#include "support/collect.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace ferry::detail {
namespace {

/// Anything narrower is the padding between two runs.
constexpr std::size_t narrowest_gap = longest_kept_gap + 1;

/// Small holes are sorted closely by size, since most blocks are small and must fit them closely.
std::size_t class_of(std::size_t size) noexcept { return size < 1024 ? size / 16 : 53 + std::bit_width(size); }

/// The gaps between the things in a layout. Those at the ends of a section run on to the next one's.
buffer<range> gaps_in(const layout& held) {
  const std::span<const segment> occupants = held.by_offset();
  const std::size_t tasks = tasks_for(occupants.size());
  return collect<range>(tasks, [&](std::size_t task, const auto& emit) {
    const range share = share_of(occupants.size() + 1, tasks, task);
    for (std::size_t index = share.begin; index != share.end; ++index) {
      const range gap{index == 0 ? 0 : occupants[index - 1].in_image().end,
                      index == occupants.size() ? everything.end : occupants[index].offset};
      if (gap.end >= gap.begin + narrowest_gap) emit(gap);
    }
  });
}

}  // namespace

free_space::free_space(const address_map& image, const interval_set& reserved) {
  FERRY_ASSERT(image.changes == nullptr);
  const buffer<range> gaps = gaps_in(image.held);
  const auto add = [&](range gap) {
    if (gap.size() >= narrowest_gap) holes_.push_back({gap.begin + 1, gap.end - 1});
  };
  const auto add_section = [&](range offsets) {
    for (const range gap : ranges_overlapping(gaps, offsets)) reserved.for_each_gap(gap & offsets, add);
  };
  // The first layout has its scratch memory after its runs, with no gap worth having.
  const bool ends_in_scratch = image.held.is_first() && !image.held.scratch().empty();
  add_section({image.first_section.begin,
               ends_in_scratch ? image.held.scratch().front().offsets.begin : image.first_section.end});
  for (const section& s : image.added) add_section(s.offsets);

  for (std::size_t index = 0; index != holes_.size(); ++index)
    by_size_[class_of(holes_[index].size())].push_back(index);
}

std::vector<place_request> free_space::take(std::span<const place_request> requests, const address_map& image,
                                            std::vector<range>& filled) {
  std::vector<place_request> left;
  // A hole is filled from its end, so going backwards keeps the host's order.
  for (const place_request& next : requests | std::views::reverse) {
    if (const std::optional<std::uint64_t> offset = take(next.size, next.demand, image)) {
      *next.offset = *offset;
      filled.push_back({*offset, *offset + next.size});
    } else {
      left.push_back(next);
    }
  }
  std::ranges::reverse(left);
  return left;
}

std::optional<std::uint64_t> free_space::take(std::size_t size, shift demand, const address_map& image) {
  constexpr std::size_t tries = 8;
  for (std::size_t kind = class_of(size); kind != by_size_.size(); ++kind) {
    std::vector<std::size_t>& list = by_size_[kind];
    for (std::size_t tried = 0; tried != std::min(tries, list.size()); ++tried) {
      std::size_t& chosen = list[list.size() - 1 - tried];
      range& hole = holes_[chosen];
      if (hole.size() < size) continue;
      // It comes from the hole's end, so that what lies before the hole can still be extended.
      const std::size_t excess = (image.at(hole.end - size) - demand.residue) & (demand.modulus - 1);
      if (hole.size() < size + excess) continue;
      const std::uint64_t offset = hole.end - size - excess;
      hole.end = std::max(hole.begin, offset - 1);
      if (const std::size_t left = class_of(hole.size()); left != kind) {
        by_size_[left].push_back(std::exchange(chosen, list.back()));
        list.pop_back();
      }
      return offset;
    }
  }
  return std::nullopt;
}

bool free_space::extend(range wanted) noexcept {
  const auto hole = std::ranges::lower_bound(holes_, wanted.begin + 1, {}, &range::begin);
  if (hole == holes_.end() || hole->begin != wanted.begin + 1 || hole->end < wanted.end) return false;
  hole->begin = std::min(hole->end, wanted.end + 1);
  return true;
}

}  // namespace ferry::detail
