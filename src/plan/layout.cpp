#include "plan/layout.hpp"

#include "plan/placer.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <bit>

namespace ferry::detail {
namespace {

/// Writes the runs of a part that begins at `base`, and collects the long shifted ranges among them.
class run_writer {
 public:
  run_writer(segment* out, std::size_t base) : next_(out), base_(base) {}

  void operator()(range bytes, std::size_t offset, flow flows) {
    next_++->set(bytes.begin, base_ + offset, bytes.size(), flows | flow::after_padding);
    note(bytes, base_ + offset - bytes.begin, 1);
  }

  void operator()(std::span<const block> lone, std::uint64_t distance) {
    distance += base_;
    segment* out = next_;
    flow differences = flow::none;
    const flow flows = lone.front().flows;
    for (const block b : lone) {
      __builtin_prefetch(out + 64);
      out++->set(b.first, b.first + distance, b.size, b.flows | flow::after_padding);
      differences |= b.flows ^ flows;
    }
    for (std::size_t at = 0; differences == flow::none && at + segment::batch_size <= lone.size();
         at += segment::batch_size) {
      next_[at].starts_batch = true;
    }
    next_ = out;
    note({lone.front().first, lone.back().end()}, distance, lone.size());
  }

  std::vector<shifted_range> finish() && {
    close();
    return std::move(found_);
  }

 private:
  void note(range bytes, std::uint64_t distance, std::size_t runs) {
    if (runs_ == 0 || distance != open_.shift) {
      close();
      open_ = {bytes, distance};
    }
    open_.on_host.end = bytes.end;
    runs_ += runs;
  }

  void close() {
    if (std::exchange(runs_, 0) > least_runs_) found_.push_back(open_);
  }

  segment* next_;
  std::size_t base_;
  std::size_t least_runs_ = parallel_grain / 8;
  std::vector<shifted_range> found_;
  shifted_range open_{};
  std::size_t runs_ = 0;
};

}  // namespace

layout::layout(const sorted_blocks& blocks, const object_graph& walked) {
  place_runs(blocks);
  if (has(walked.traits, graph_trait::has_scratch)) place_scratch(walked);
}

void layout::place_runs(const sorted_blocks& blocks) {
  struct measured_part {
    part_placer placer;
    std::size_t base = 0;
    std::size_t first_run = 0;
    std::vector<shifted_range> shifted_ranges;
  };
  std::vector<measured_part> parts(blocks.part_count());
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    part_placer placer;
    const auto ignore = [](const auto&...) {};
    placer.place(blocks.part(part), ignore);
    parts[part].placer = placer;
  });

  std::size_t runs = 0;
  address reach = 0;
  for (measured_part& part : parts) {
    const std::size_t earliest = runs == 0 ? 0 : size_ + padding_for(part.placer.on_host.begin - reach);
    part.base = align_up(earliest - std::min<std::size_t>(earliest, part.placer.offsets.begin), part.placer.alignment);
    part.first_run = std::exchange(runs, runs + part.placer.runs);
    size_ = part.base + part.placer.offsets.end;
    reach = part.placer.on_host.end;
    alignment_ = std::max(alignment_, part.placer.alignment);
    block_count_ += part.placer.distinct_blocks;
    uniform_ = uniform_ && part.placer.uniform;
  }

  runs_ = buffer<segment>(runs);
  if (runs >= fewest_to_index) {
    groups_.resize((runs + group_size - 1) / group_size);
    guides_ = std::vector<guide>(groups_.size());
    bins_ = buffer<std::uint16_t>(groups_.size() * group_size);
  }
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    run_writer writer(runs_.data() + parts[part].first_run, parts[part].base);
    part_placer().place(blocks.part(part), writer);
    parts[part].shifted_ranges = std::move(writer).finish();
    start_groups_in({parts[part].first_run, parts[part].first_run + parts[part].placer.runs});
  });

  reach = 0;
  std::vector<address> starts;
  for (const measured_part& part : parts) {
    for (const shifted_range& next : part.shifted_ranges) {
      const bool goes_on = !shifted_ranges_.empty() && shifted_ranges_.back().shift == next.shift &&
                           shifted_ranges_.back().on_host.end == reach &&
                           next.on_host.begin == part.placer.on_host.begin;
      if (goes_on) {
        shifted_ranges_.back().on_host.end = next.on_host.end;
      } else {
        shifted_ranges_.push_back(next);
        starts.push_back(next.on_host.begin);
      }
    }
    reach = part.placer.on_host.end;
  }
  shifted_starts_ = boundaries(std::move(starts));
}

void layout::place_scratch(const object_graph& walked) {
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.kind == edge_kind::scratch && e.size != 0)
        scratch_.push_back({e.slot, {0, e.size}, 1UL << e.alignment_log});
    }
  }
  // A slot that several views describe gets the largest of their sizes.
  std::ranges::sort(scratch_, [](const scratch_area& a, const scratch_area& b) {
    return std::pair(a.slot, b.offsets.end) < std::pair(b.slot, a.offsets.end);
  });
  const auto repeats = std::ranges::unique(scratch_, {}, &scratch_area::slot);
  scratch_.erase(repeats.begin(), repeats.end());

  for (scratch_area& area : scratch_) {
    const std::size_t size = area.offsets.size();
    area.alignment = std::max(area.alignment, size >= large_array ? large_array_alignment : usual_alignment);
    alignment_ = std::max(alignment_, area.alignment);
    const std::size_t offset = size_ == 0 ? 0 : align_up(size_ + 1, area.alignment);
    area.offsets = {offset, offset + size};
    size_ = std::min(area.offsets.end, most_bytes);  // no device has that much, and the sum must not wrap
  }
  block_count_ += scratch_.size();
}

void layout::start_groups_in(range indices) noexcept {
  for (std::size_t run = align_up(indices.begin, group_size); !groups_.empty() && run < indices.end;
       run += group_size) {
    groups_[run / group_size] = runs_[run].host;
    bins_[run] = 0;  // where searches start until the group has its other bins
  }
}

/// The one search that reaches the count fills the bins, and no other waits for that.
void layout::count_search(std::size_t group) const noexcept {
  constexpr std::uint32_t worth_the_bins = 16;
  if (guides_[group].searches.fetch_add(1, std::memory_order_relaxed) != worth_the_bins) return;
  const auto members = runs().subspan(group * group_size, std::min(group_size, runs_.size() - group * group_size));
  const address first = members.front().host;
  const auto shift = static_cast<std::uint8_t>(std::bit_width((members.back().host - first) / group_size));
  // Each run marks the first bin that starts at or after it, and the marks are then carried forwards.
  const std::span<std::uint16_t> later_bins(&bins_[group * group_size + 1], group_size - 1);
  std::ranges::fill(later_bins, 0);
  for (std::size_t index = 1; index != members.size(); ++index) {
    const std::size_t bin = (members[index].host - first - 1) >> shift;
    if (bin < later_bins.size()) later_bins[bin] = static_cast<std::uint16_t>(index);
  }
  std::uint16_t latest = 0;
  for (std::uint16_t& bin : later_bins) bin = latest = std::max(latest, bin);
  guides_[group].shift.store(shift, std::memory_order_release);
}

std::optional<address> layout::host_at(std::uint64_t offset) const noexcept {
  const segment* run = std::ranges::partition_point(runs_, [&](const segment& s) { return s.in_image().end < offset; });
  if (run == runs_.end() || run->offset > offset) return std::nullopt;
  return run->host + (offset - run->offset);
}

range layout::scratch_for(address slot) const noexcept {
  const auto found = std::ranges::lower_bound(scratch_, slot, {}, &scratch_area::slot);
  return found != scratch_.end() && found->slot == slot ? found->offsets : range{};
}

}  // namespace ferry::detail
