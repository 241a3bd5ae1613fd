#include "plan/growth.hpp"

#include "plan/frame_blocks.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

namespace ferry::detail {
namespace {

/// Matches the runs of one part as a placer forms them.
class run_matcher {
 public:
  /// It writes the runs to `out`, and may join some.
  run_matcher(const address_map& image, const interval_set& must_move, segment* out)
      : image_(&image), must_move_(&must_move), first_(out), next_(out) {}

  void operator()(range bytes, std::size_t /*first_offset*/, flow /*flows*/, run_demands demands) {
    const segment* const old = run_at(bytes.begin);
    const bool starts_inside = old != nullptr && old->on_host().contains(bytes.begin) && !old->in_room;
    const std::uint64_t offset = starts_inside ? old->offset + (bytes.begin - old->host) : 0;
    const bool may_stay =
        starts_inside && !must_move_->overlaps(bytes) &&
        ((image_->at(offset) - bytes.begin - demands.needed.residue) & (demands.needed.modulus - 1)) == 0;
    const bool stays = may_stay && bytes.end <= old->on_host().end;
    if (stays && tail_end_ != 0 && next_[-1].on_host().end == bytes.begin && next_[-1].in_image().end == offset) {
      next_[-1].size += bytes.size();
      tail_end_ = old->on_host().end;  // a run that was extended beside the root may be another
      return;
    }

    end_before(bytes.begin);
    if (stays) {
      // A few bytes that nothing can use would only part the upload in two.
      const bool is_padding = demands.is_frozen && old->on_host().end - bytes.end <= longest_kept_gap;
      tail_end_ = is_padding ? bytes.end : old->on_host().end;
    } else {
      const shift& wish = demands.preferred;
      unplaced_runs.push_back({runs().size(),
                               {wish.modulus, (bytes.begin + wish.residue) & (wish.modulus - 1)},
                               may_stay ? range{old->in_image().end, offset + bytes.size()} : range{}});
    }
    next_++->set(bytes.begin, offset, bytes.size(), flow::none);
  }

  void operator()(std::span<const block> lone, std::uint64_t /*distance*/) {
    const bool is_plain = image_->changes == nullptr && image_->symbol == 0 && must_move_->empty();
    const segment* const end = std::to_address(image_->held.runs().end());
    for (const block& one : lone) {
      // Most are the next of the old runs. Sections are aligned well enough for such a block.
      const segment* const old = is_plain && latest_ != nullptr ? latest_ + 1 : end;
      if (old != end && old->host == one.first && old->size == one.size && !old->in_room &&
          (old->offset - one.first) % usual_alignment == 0) {
        end_before(one.first);
        next_++->set(one.first, old->offset, one.size, flow::none);
        latest_ = old;
      } else {
        (*this)({one.first, one.end()}, 0, one.flows, demands_of_lone(one));
      }
    }
  }

  /// An array that the host has shortened keeps its room, which a kernel may use, unless the next run lies there.
  void end_before(address next) noexcept {
    if (const address end = std::exchange(tail_end_, 0); end != 0 && end < next) next_[-1].size = end - next_[-1].host;
  }

  [[nodiscard]] std::span<const segment> runs() const noexcept { return {first_, next_}; }

  std::vector<matched_runs::unplaced> unplaced_runs;

 private:
  /// Runs come in order, so the search goes on from the last.
  const segment* run_at(address host) noexcept {
    const layout& held = image_->held;
    const bool goes_on = latest_ != nullptr && image_->changes == nullptr;
    const segment* const found = goes_on
                                     ? held.finish_search(static_cast<std::size_t>(latest_ - held.runs().data()), host)
                                     : image_->run_at(host);
    if (found != nullptr) latest_ = found;
    return found;
  }

  const segment* latest_ = nullptr;
  const address_map* image_;
  const interval_set* must_move_;
  segment* first_;
  segment* next_;
  address tail_end_ = 0;  // of the old run that the latest stays in
};

}  // namespace

matched_runs match_runs(const sorted_blocks& blocks, const address_map& image, const interval_set& must_move) {
  const trace_range traced("ferry: match runs");
  std::vector<part_placer> counted(blocks.part_count());
  parallel_for(counted.size(), [&](std::size_t part, unsigned) {
    part_placer placer;
    const auto ignore = [](const auto&...) {};
    placer.place(blocks.part(part), ignore);
    counted[part] = placer;
  });
  matched_runs all;
  std::vector<std::size_t> starts{0};
  for (const part_placer& part : counted) {
    starts.push_back(starts.back() + part.runs);
    all.block_count += part.distinct_blocks;
  }

  all.runs = buffer<segment>(starts.back());
  std::vector<std::optional<run_matcher>> matched(counted.size());
  parallel_for(matched.size(), [&](std::size_t part, unsigned) {
    run_matcher matcher(image, must_move, all.runs.data() + starts[part]);
    part_placer().place(blocks.part(part), matcher);
    matcher.end_before(part + 1 != matched.size() ? blocks.part(part + 1).front().first : everything.end);
    matched[part] = std::move(matcher);
  });
  std::size_t count = 0;
  for (const std::optional<run_matcher>& part : matched) {
    for (const matched_runs::unplaced& run : part->unplaced_runs) all.unplaced_runs.emplace_back(run).index += count;
    // Only runs that were joined leave a gap.
    if (part->runs().data() != all.runs.data() + count) std::ranges::copy(part->runs(), all.runs.data() + count);
    count += part->runs().size();
  }
  all.runs.truncate(count);
  return all;
}

std::vector<block> blocks_that_part_old_runs(const matched_runs& matched, const sorted_blocks& blocks,
                                             const address_map& image) {
  std::vector<block> apart;
  for (const matched_runs::unplaced& run : matched.unplaced_runs) {
    const range bytes = matched.runs[run.index].on_host();
    const std::size_t earlier = apart.size();
    address next = bytes.begin;
    for (; next < bytes.end && image.holds({next, next + 1}); next = image.run_around(next).end) {
      if (next != bytes.begin)
        apart.emplace_back(range{next, next + 1}, flow::none, block_flag::apart | block_flag::layout_only);
    }
    if (next < bytes.end) apart.resize(earlier);
  }
  const auto lies_across = [&](const block& one) {
    const auto later = std::ranges::upper_bound(apart, one.first, {}, &block::first);
    return later != apart.end() && later->first < one.end();
  };
  for (std::size_t part = 0; !apart.empty() && part != blocks.part_count(); ++part) {
    if (std::ranges::any_of(blocks.part(part), lies_across)) return {};
  }
  return apart;
}

bool has_block_in(const object_graph& walked, std::span<const range> ranges) {
  std::atomic<bool> found{false};
  walked.in_parallel([&](range share) {
    range_finder finder(ranges);
    const auto look_at = [&](range bytes) __attribute__((always_inline)) {
      if (finder.first_overlapping(bytes) != nullptr) found.store(true, std::memory_order_relaxed);
    };
    for (std::size_t index = share.begin; index != share.end && !found.load(std::memory_order_relaxed); ++index) {
      const frame& holder = walked.frames[index];
      if (holder.is_block) look_at(holder.bytes());
      for_each_block(holder, [&](address first, std::uint64_t bits) { look_at({first, first + (bits & most_bytes)}); });
    }
  });
  return found;
}

layout excerpt_for(const object_graph& walked, const sorted_blocks& blocks, const address_map& image) {
  std::vector<const segment*> reached;
  const auto reach = [&](address host) {
    if (const segment* run = host != 0 ? image.run_at(host) : nullptr) reached.push_back(run);
  };
  for (std::size_t part = 0; part != blocks.part_count(); ++part) {
    for (const block& one : blocks.part(part)) reach(one.first);
  }
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.is_pointer() && (e.size == 0 || index >= walked.followed_count)) reach(e.target);
    }
  }
  std::ranges::sort(reached, {}, &segment::host);
  reached.erase(std::ranges::unique(reached).begin(), reached.end());
  buffer<segment> runs(reached.size());
  std::ranges::transform(reached, runs.data(), [](const segment* run) { return *run; });

  std::vector<scratch_area> scratch;
  for (const scratch_request& wanted : scratch_requests_in(walked)) {
    if (const range offsets = image.scratch_for(wanted.slot); !offsets.empty())
      scratch.push_back({wanted.slot, offsets});
  }
  return {std::move(runs), std::move(scratch), 0, layout::listing::partial};
}

}  // namespace ferry::detail
