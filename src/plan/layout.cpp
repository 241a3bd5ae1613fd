#include "plan/layout.hpp"

#include "plan/placer.hpp"
#include "support/nearly_sorted.hpp"
#include "support/parallel.hpp"
#include "support/splice.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

namespace ferry::detail {
namespace {

/// Collects the long shifted ranges among some runs.
class shift_finder {
 public:
  void note(range bytes, std::uint64_t distance, std::size_t runs) {
    if (runs_ == 0 || distance != open_.shift) {
      close();
      open_ = {bytes, distance};
    }
    open_.on_host.end = bytes.end;
    runs_ += runs + bytes.size() / large_array;  // one long run may hold many blocks
  }

  std::vector<shifted_range> finish() && {
    close();
    return std::move(found_);
  }

 private:
  void close() {
    if (std::exchange(runs_, 0) > least_runs_) found_.push_back(open_);
  }

  std::size_t least_runs_ = parallel_grain / 8;
  std::vector<shifted_range> found_;
  shifted_range open_{};
  std::size_t runs_ = 0;
};

/// Writes the runs of a part that begins at `base`.
class run_writer : public shift_finder {
 public:
  run_writer(segment* out, std::size_t base) : next_(out), base_(base) {}

  void operator()(range bytes, std::size_t offset, flow flows, run_demands /*met*/) {
    next_++->set(bytes.begin, base_ + offset, bytes.size(), flows | flow::after_padding);
    note(bytes, base_ + offset - bytes.begin, 1);
  }

  void operator()(std::span<const block> lone, std::uint64_t distance) {
    distance += base_;
    segment* out = next_;
    flow differences = flow::none;
    const flow flows = lone.front().flows;
    for (const block b : lone) {
      prefetch_line(out + 64);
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

 private:
  segment* next_;
  std::size_t base_;
};

}  // namespace

layout::layout(const sorted_blocks& blocks, const object_graph& walked) {
  place_runs(blocks);
  place_scratch(walked);
}

layout::layout(buffer<segment> runs, std::vector<scratch_area> scratch, std::size_t block_count, listing listed)
    : is_first_(false), listed_(listed), scratch_(std::move(scratch)), block_count_(block_count), uniform_(false) {
  adopt(std::move(runs));
  std::ranges::sort(scratch_, {}, &scratch_area::slot);
  buffer<segment> occupants(scratch_.empty() ? 0 : runs_.size() + scratch_.size());
  std::ranges::transform(scratch_, occupants.end() - scratch_.size(), &scratch_area::as_occupant);
  for (const scratch_area& area : scratch_) size_ += area.offsets.size();

  std::vector<std::vector<shifted_range>> found(tasks_for(runs_.size()));
  std::atomic<std::size_t> bytes{0};
  parallel_for(found.size(), [&](std::size_t task, unsigned) {
    const range share = share_of(runs_.size(), found.size(), task);
    shift_finder finder;
    std::size_t sum = 0;
    for (std::size_t index = share.begin; index != share.end; ++index) {
      const segment& run = runs_[index];
      if (!occupants.empty()) occupants[index] = run;
      finder.note(run.on_host(), run.offset - run.host, 1);
      sum += run.size;
    }
    bytes += sum;
    found[task] = std::move(finder).finish();
    start_groups_in(share);
  });
  size_ += bytes;
  for (const std::vector<shifted_range>& some : found)
    shifted_ranges_.insert(shifted_ranges_.end(), some.begin(), some.end());
  index_shifted_ranges();
  by_offset_ = sort_nearly_sorted<segment>(occupants.empty() ? runs_ : occupants);
  // A room is listed as its elements, and then the rest.
  for (std::size_t index = 1; !scratch_.empty() && index < by_offset_.size(); ++index) {
    segment& run = by_offset_[index - 1];
    segment& area = by_offset_[index];
    if (run.offset != area.offset || (run.host == 0) == (area.host == 0)) continue;
    if (run.host == 0) std::swap(run, area);
    area = {0, run.in_image().end, area.size - run.size, flow::none};
  }
}

layout::layout(const layout& earlier, std::span<const segment> dropped, const layout& added)
    : is_first_(false), listed_(added.listed_), scratch_(added.scratch_), uniform_(false) {
  const trace_range traced("ferry: splice the layout");
  std::vector<segment> vacated(dropped.begin(), dropped.end());
  const std::span<const segment> occupants = earlier.by_offset();
  for (const scratch_area& area : earlier.scratch_) {
    // A first layout does not list it, and in a later one it may follow the elements in its room.
    for (auto next = std::ranges::lower_bound(occupants, area.offsets.begin, {}, &segment::offset);
         next != occupants.end() && next->offset <= area.offsets.end; ++next) {
      if (next->host == 0) vacated.push_back(*next);
    }
  }
  sort_bucket(std::span(vacated));
  adopt(splice<&segment::host>(earlier.runs(), dropped, added.runs()));
  by_offset_ = splice<&segment::offset, segment>(occupants, vacated, added.by_offset());
  start_groups_in({0, runs_.size()});

  size_ = earlier.size_ + added.size_;
  for (const segment& gone : vacated) size_ -= gone.size;
  // What runs hold of several blocks is known only to a sort of them all, so each counts as it did.
  block_count_ =
      earlier.block_count_ + (runs_.size() + scratch_.size()) - (earlier.runs_.size() + earlier.scratch_.size());
  std::ranges::copy_if(earlier.shifted_ranges_, std::back_inserter(shifted_ranges_), [&](const shifted_range& one) {
    const auto misses = [&](std::span<const segment> some) {
      const segment* const next = first_ending_after<&segment::on_host>(some, one.on_host.begin);
      return next == std::to_address(some.end()) || next->host >= one.on_host.end;
    };
    return misses(dropped) && misses(added.runs());
  });
  index_shifted_ranges();
}

void layout::adopt(buffer<segment> runs) {
  runs_ = runs;
  storage_ = std::make_shared<const buffer<segment>>(std::move(runs));
  if (runs_.size() < fewest_to_index) return;
  groups_.resize((runs_.size() + group_size - 1) / group_size);
  guides_ = std::vector<guide>(groups_.size());
  bins_ = buffer<std::uint16_t>(groups_.size() * group_size);
}

void layout::index_shifted_ranges() {
  std::vector<address> starts(shifted_ranges_.size());
  std::ranges::transform(shifted_ranges_, starts.begin(), [](const shifted_range& one) { return one.on_host.begin; });
  shifted_starts_ = boundaries(std::move(starts));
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

  adopt(buffer<segment>(runs));
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    run_writer writer(runs_.data() + parts[part].first_run, parts[part].base);
    part_placer().place(blocks.part(part), writer);
    parts[part].shifted_ranges = std::move(writer).finish();
    start_groups_in({parts[part].first_run, parts[part].first_run + parts[part].placer.runs});
  });

  reach = 0;
  for (const measured_part& part : parts) {
    for (const shifted_range& next : part.shifted_ranges) {
      const bool goes_on = !shifted_ranges_.empty() && shifted_ranges_.back().shift == next.shift &&
                           shifted_ranges_.back().on_host.end == reach &&
                           next.on_host.begin == part.placer.on_host.begin;
      if (goes_on) {
        shifted_ranges_.back().on_host.end = next.on_host.end;
      } else {
        shifted_ranges_.push_back(next);
      }
    }
    reach = part.placer.on_host.end;
  }
  index_shifted_ranges();
}

std::vector<scratch_request> scratch_requests_in(const object_graph& walked) {
  std::vector<scratch_request> requests;
  for (std::size_t index = 0; has(walked.traits, graph_trait::has_scratch) && index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.kind != edge_kind::scratch || e.size == 0) continue;
      const std::size_t usual = e.size >= large_array ? large_array_alignment : usual_alignment;
      requests.push_back({e.slot, e.size, std::max(usual, e.alignment())});
    }
  }
  std::ranges::sort(requests, [](const scratch_request& a, const scratch_request& b) {
    return std::pair(a.slot, b.size) < std::pair(b.slot, a.size);
  });
  requests.erase(std::ranges::unique(requests, {}, &scratch_request::slot).begin(), requests.end());
  return requests;
}

void layout::place_scratch(const object_graph& walked) {
  for (const scratch_request& wanted : scratch_requests_in(walked)) {
    alignment_ = std::max(alignment_, wanted.alignment);
    const std::size_t offset = size_ == 0 ? 0 : align_up(size_ + 1, wanted.alignment);
    scratch_.push_back({wanted.slot, {offset, offset + wanted.size}});
    size_ = std::min(offset + wanted.size, most_bytes);  // no device has that much, and the sum must not wrap
  }
  if (!scratch_.empty()) all_scratch_ = scratch_area{0, {scratch_.front().offsets.begin, size_}}.as_occupant();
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

const segment* layout::occupant_at(std::uint64_t offset) const noexcept {
  const std::span<const segment> all = by_offset();
  const auto found = std::ranges::partition_point(all, [&](const segment& s) { return s.in_image().end < offset; });
  if (found != all.end()) return found->offset <= offset ? &*found : nullptr;
  return all_scratch_.size != 0 && offset - all_scratch_.offset <= all_scratch_.size ? &all_scratch_ : nullptr;
}

range layout::scratch_for(address slot) const noexcept {
  const auto found = std::ranges::lower_bound(scratch_, slot, {}, &scratch_area::slot);
  return found != scratch_.end() && found->slot == slot ? found->offsets : range{};
}

}  // namespace ferry::detail
