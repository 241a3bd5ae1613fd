#include "plan/segments.hpp"

#include "plan/placer.hpp"
#include "support/collect.hpp"
#include "support/interval_map.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

namespace ferry::detail {
namespace {

/// Sweeps over sorted blocks. For each flow it keeps how far the blocks seen so far carry it.
template <class Emit>
class sweep {
 public:
  sweep(const layout& held, std::size_t all_blocks, const Emit& emit)
      : held_(held), emit_(emit), is_sparse_(all_blocks < held.runs().size() / 16) {}

  void run(std::span<const block> blocks) {
    for (std::size_t index = 0; index != blocks.size(); ++index) {
      const block& next = blocks[index];
      if (is_sparse_ && index + look_ahead < blocks.size())
        static_cast<void>(held_.hint_in(held_.find_bin(blocks[index + look_ahead].first)));
      if (has(next.flags, block_flag::layout_only)) continue;
      if (cursor_ < reach_) advance_to(next.first);
      cursor_ = next.first;
      const bool alone = !has(next.flags, block_flag::excludes) && reach_ <= next.first &&
                         (index + 1 == blocks.size() || blocks[index + 1].first >= next.end());
      if (alone) {
        add({next.first, next.end()}, next.flows & flow::of_blocks);
      } else {
        met_overlap = true;
        include(next);
      }
    }
    advance_to(reach_);
    flush();
  }

  bool met_overlap = false;
  bool met_unsent = false;

 private:
  static constexpr std::size_t look_ahead = 8;
  static constexpr int flow_bits = std::bit_width(bits_of(flow::of_blocks));

  void include(const block& next) noexcept {
    if (next.flows == flow::none && next.flags == block_flag::glued)
      return;  // a bridge, which holds no bytes of its own
    auto& ends = has(next.flags, block_flag::excludes) ? excluded_ends_ : ends_;
    for (int bit = 0; bit != flow_bits; ++bit) {
      if ((bits_of(next.flows) >> bit & 1U) != 0) ends[bit] = std::max(ends[bit], next.end());
    }
    reach_ = std::max(reach_, next.end());
  }

  void advance_to(address limit) {
    while (cursor_ < std::min(limit, reach_)) {
      address stop = std::min(limit, reach_);
      flow flows = flow::none;
      for (int bit = 0; bit != flow_bits; ++bit) {
        const bool excluded = excluded_ends_[bit] > cursor_;
        if (excluded) stop = std::min(stop, excluded_ends_[bit]);
        if (ends_[bit] <= cursor_) continue;
        flows |= only_if(!excluded, static_cast<flow>(1U << bit));
        stop = std::min(stop, ends_[bit]);
      }
      add({cursor_, stop}, flows);
      cursor_ = stop;
    }
    cursor_ = limit;
  }

  /// The run of bytes that lie past the latest.
  [[nodiscard]] const segment* later_run_at(address host) const noexcept {
    if (run_ == nullptr || (is_sparse_ && host - run_->on_host().end > kib)) return held_.find(host);
    if (run_[1].on_host().contains(host)) return run_ + 1;
    return held_.finish_search(static_cast<std::size_t>(run_ - held_.runs().data()), host);
  }

  [[gnu::always_inline]] void add(range bytes, flow flows) {
    met_unsent |= !has(flows, flow::send);
    const segment* const previous_run = run_;
    if (run_ == nullptr || bytes.begin >= run_->on_host().end) run_ = later_run_at(bytes.begin);
    const std::uint64_t offset = run_->offset + (bytes.begin - run_->host);
    const bool is_open = !open_.offsets.empty();
    if (is_open && open_.offsets.end == offset && (open_.flows & ~flow::after_padding) == flows) {
      open_.offsets.end += bytes.size();
      return;
    }
    const bool after_padding = is_open && run_ == previous_run + 1 && offset == run_->offset &&
                               open_.offsets.end == previous_run->in_image().end;
    flush();
    open_ = {bytes.begin, {offset, offset + bytes.size()}, flows | only_if(after_padding, flow::after_padding)};
  }

  void flush() {
    if (!open_.offsets.empty()) emit_(segment(open_.host, open_.offsets.begin, open_.offsets.size(), open_.flows));
  }

  const layout& held_;
  const Emit& emit_;
  bool is_sparse_;  // each run is a cache miss
  std::array<address, flow_bits> ends_{};
  std::array<address, flow_bits> excluded_ends_{};
  address reach_ = 0;
  address cursor_ = 0;
  const segment* run_ = nullptr;
  struct {
    address host = 0;
    range offsets;
    flow flows = flow::none;
  } open_;  // the segment that is yet to be emitted
};

}  // namespace

cut_blocks cut_into_segments(const sorted_blocks& blocks, const layout& held) {
  std::atomic<bool> overlap{false};
  std::atomic<bool> are_all_sent{true};
  const auto cut_part = [&](std::size_t part, const auto& emit) {
    sweep one(held, blocks.size(), emit);
    one.run(blocks.part(part));
    if (one.met_overlap) overlap.store(true, std::memory_order_relaxed);
    if (one.met_unsent) are_all_sent.store(false, std::memory_order_relaxed);
  };
  // Few are cut in one pass, into room for the most that they can give.
  const bool are_few = blocks.part_count() == 1 && blocks.size() < parallel_grain;
  buffer<segment> segments =
      are_few ? buffer<segment>(2 * blocks.size()) : collect<segment>(blocks.part_count(), cut_part);
  if (std::size_t count = 0; are_few) {
    cut_part(0, [&](const segment& s) { segments[count++] = s; });
    segments.truncate(count);
  }
  return {std::move(segments), overlap, are_all_sent};
}

void mark_padding(std::span<segment> segments, const layout& held) {
  const trace_range traced("ferry: mark padding");
  if (segments.empty()) return;
  const flow padded = only_if(held.listed() == layout::listing::complete, flow::after_padding);
  const std::span<const segment> occupants = held.by_offset();
  const segment* const last = &occupants.back();
  std::vector<std::uint64_t> ends(tasks_for(segments.size()));  // of the segment before each share
  for (std::size_t task = 1; task != ends.size(); ++task)
    ends[task] = segments[share_of(segments.size(), ends.size(), task).begin - 1].in_image().end;
  parallel_for(ends.size(), [&](std::size_t task, unsigned) {
    const range share = share_of(segments.size(), ends.size(), task);
    const segment* run = nullptr;
    std::uint64_t end = ends[task];
    std::size_t alike = 0;  // of the segments up to here, how many could form a batch
    flow latest = flow::none;
    for (segment& s : segments.subspan(share.begin, share.size())) {
      prefetch_line(&s + 64);
      const segment own = s;
      // Most segments are the whole of the next run.
      bool is_next = run != nullptr && run != last && run[1].offset == own.offset && run->in_image().end == end;
      if (is_next) {
        prefetch_line(++run + 64);
      } else if (run == nullptr || run->in_image().end <= own.offset) {
        const bool is_in_next = run != nullptr && run[1].in_image().contains(own.offset);
        run = is_in_next ? run + 1 : first_ending_after<&segment::in_image>(occupants, own.offset);
        is_next = own.offset == run->offset && run != occupants.data() && run[-1].in_image().end == end;
      }
      const flow flows = (own.flows & ~flow::after_padding) | only_if(is_next, padded);
      if (own.flows != flows || own.starts_batch) s.set(own.host, own.offset, own.size, flows);
      const bool is_batched = has(flows, flow::after_padding) && own.size < large_array &&
                              own.offset - end <= segment::longest_gap_in_batch;
      alike = !is_batched ? 0 : flows == latest ? alike + 1 : 1;
      if (alike == segment::batch_size) (&s + 1 - std::exchange(alike, 0))->starts_batch = true;
      latest = flows;
      end = own.in_image().end;
    }
  });
}

std::vector<range> find_mixed_ranges(const sorted_blocks& blocks) {
  const buffer<range> found = collect<range>(blocks.part_count(), [&](std::size_t part, const auto& emit) {
    range overlapping;
    flow first = flow::none;
    for (const block& next : blocks.part(part)) {
      if (!has(next.flows, flow::directions) || has(next.flags, block_flag::excludes)) continue;
      if (next.first >= overlapping.end) {
        overlapping.begin = next.first;
        first = next.flows;
      }
      overlapping.end = std::max(overlapping.end, next.end());
      // Objects that do not come back may be const or `.in()`, which differ in what they lead to.
      const bool is_ambiguous = has(next.flows, flow::structured) && !has(next.flows, flow::back) &&
                                overlapping != range{next.first, next.end()};
      if (has(first ^ next.flows, flow::directions) || is_ambiguous) emit(overlapping);
    }
  });
  return {found.begin(), found.begin() + merge_ranges(found)};
}

}  // namespace ferry::detail
