#include "plan/growth.hpp"

#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// Matches the runs of one part as a placer forms them.
class run_matcher {
 public:
  run_matcher(const address_map& image, const interval_set& must_move) : image_(&image), must_move_(&must_move) {}

  void operator()(range bytes, std::size_t /*first_offset*/, flow /*flows*/, run_demands demands) {
    const segment* const old = run_at(bytes.begin);
    const bool starts_inside = old != nullptr && old->on_host().contains(bytes.begin) && !old->in_room;
    const std::uint64_t offset = starts_inside ? old->offset + (bytes.begin - old->host) : 0;
    const bool may_stay =
        starts_inside && !must_move_->overlaps(bytes) &&
        ((image_->at(offset) - bytes.begin - demands.needed.residue) & (demands.needed.modulus - 1)) == 0;
    const bool stays = may_stay && bytes.end <= old->on_host().end;
    if (stays && tail_end_ != 0 && runs.back().on_host().end == bytes.begin && runs.back().in_image().end == offset) {
      runs.back().size += bytes.size();
      return;
    }

    end_before(bytes.begin);
    if (stays) {
      tail_end_ = old->on_host().end;
    } else {
      const shift& wish = demands.preferred;
      unplaced_runs.push_back({runs.size(),
                               {wish.modulus, (bytes.begin + wish.residue) & (wish.modulus - 1)},
                               may_stay ? range{old->in_image().end, offset + bytes.size()} : range{}});
    }
    runs.emplace_back(bytes.begin, offset, bytes.size(), flow::none);
  }

  void operator()(std::span<const block> lone, std::uint64_t /*distance*/) {
    for (const block& one : lone) (*this)({one.first, one.end()}, 0, one.flows, demands_of_lone(one));
  }

  /// An array that the host has shortened keeps its room, which a kernel may use, unless the next run lies there.
  void end_before(address next) noexcept {
    if (const address end = std::exchange(tail_end_, 0); end != 0 && end < next)
      runs.back().size = end - runs.back().host;
  }

  std::vector<segment> runs;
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
  address tail_end_ = 0;  // of the old run that the latest stays in
};

}  // namespace

matched_runs match_runs(const sorted_blocks& blocks, const address_map& image, const interval_set& must_move) {
  const trace_range traced("ferry: match runs");
  struct matched_part {
    std::optional<run_matcher> found;
    std::size_t block_count = 0;
    std::size_t first_run = 0;
  };
  std::vector<matched_part> parts(blocks.part_count());
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    run_matcher matcher(image, must_move);
    matcher.runs.reserve(blocks.part(part).size());
    part_placer placer;
    placer.place(blocks.part(part), matcher);
    matcher.end_before(part + 1 != parts.size() ? blocks.part(part + 1).front().first : everything.end);
    parts[part] = {std::move(matcher), placer.distinct_blocks};
  });

  matched_runs all;
  std::size_t count = 0;
  for (matched_part& part : parts) {
    part.first_run = std::exchange(count, count + part.found->runs.size());
    all.block_count += part.block_count;
    for (const matched_runs::unplaced& run : part.found->unplaced_runs)
      all.unplaced_runs.emplace_back(run).index += part.first_run;
  }
  all.runs = buffer<segment>(count);
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    std::ranges::copy(parts[part].found->runs, all.runs.data() + parts[part].first_run);
  });
  return all;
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
