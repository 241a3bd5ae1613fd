// Where each byte of the host structure lies in the image. A layout never changes: growth makes a new one.
//
// Blocks that overlap or touch form a run, which is moved as a whole. Runs have padding between them. In an image's
// first layout they keep the host's order, so one list translates addresses both ways; later ones have a second list.
#pragma once

#include "core/object_graph.hpp"
#include "core/schedule.hpp"
#include "plan/blocks.hpp"
#include "support/assert.hpp"
#include "support/boundaries.hpp"
#include "support/buffer.hpp"

#include <atomic>
#include <memory>
#include <span>
#include <vector>

namespace ferry::detail {

/// Consecutive runs that all move by one distance, as the small blocks of a dense heap do.
struct shifted_range {
  range on_host;
  std::uint64_t shift;  ///< added to a host address, gives its offset

  /// A lone run is a shifted range too.
  static shifted_range of(const segment& run) noexcept { return {run.on_host(), run.offset - run.host}; }

  [[nodiscard]] bool holds(address host) const noexcept { return host - on_host.begin < on_host.size(); }
};

/// The device-only memory of the pointer in a slot.
struct scratch_area {
  address slot;
  range offsets;

  [[nodiscard]] segment as_occupant() const noexcept { return {0, offsets.begin, offsets.size(), flow::none}; }
};

/// A slot's request for such memory.
struct scratch_request {
  address slot;
  std::size_t size;
  std::size_t alignment;
};

/// Those of a graph, in the order of their slots. A slot that several views describe gets the largest of their sizes.
std::vector<scratch_request> scratch_requests_in(const object_graph& walked);

class layout {
 public:
  /// Whether the image has things between the runs that the layout does not list.
  enum class listing { complete, partial };

  /// The first layout of an image. Throws `alignment_conflict`.
  layout(const sorted_blocks& blocks, const object_graph& walked);
  /// One of runs that have their places, and are in the host's order.
  layout(buffer<segment> runs, std::vector<scratch_area> scratch, std::size_t block_count, listing listed);
  /// `earlier` without the `dropped` runs, which ascend, and with the runs of `added`. That has all the scratch areas,
  /// and so the runs in rooms too.
  layout(const layout& earlier, std::span<const segment> dropped, const layout& added);

  [[nodiscard]] bool is_first() const noexcept { return is_first_; }
  [[nodiscard]] listing listed() const noexcept { return listed_; }

  /// For a first layout, that of its section. For a later one, the sum of what it holds.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t alignment() const noexcept { return alignment_; }
  [[nodiscard]] std::size_t block_count() const noexcept { return block_count_; }
  [[nodiscard]] std::span<const segment> runs() const noexcept { return runs_; }
  [[nodiscard]] range span_of_runs() const noexcept {
    return runs_.empty() ? range{} : range{runs_[0].offset, runs().back().in_image().end};
  }
  /// For a plan that outlives the layout.
  [[nodiscard]] std::shared_ptr<const buffer<segment>> shared_runs() const noexcept { return storage_; }
  [[nodiscard]] std::span<const scratch_area> scratch() const noexcept { return scratch_; }
  /// The runs in the order of their offsets. In a later layout the scratch areas are among them, with a `host` of 0.
  [[nodiscard]] std::span<const segment> by_offset() const noexcept { return is_first() ? runs() : by_offset_; }
  /// No two blocks overlap, and all in a run flow alike, so the runs can serve as the segments.
  [[nodiscard]] bool uniform() const noexcept { return uniform_; }

  /// The long shifted range that spans the address, if any does. It translates a held address with no search for its
  /// run.
  [[nodiscard]] const shifted_range* shifted_range_at(address host) const noexcept {
    if (shifted_ranges_.empty()) return nullptr;
    const shifted_range& nearest = shifted_ranges_[shifted_starts_.index_of(host)];
    return nearest.holds(host) ? &nearest : nullptr;
  }

  /// A search in three steps. Each fetches what the next will read, so a caller with many addresses can take all
  /// through one step before the next, and overlap their cache misses.
  [[nodiscard]] std::size_t find_bin(address host) const noexcept {
    if (groups_.empty() || host < groups_[0]) return 0;
    const std::size_t group = last_at_most(groups_, host);
    const unsigned shift = guides_[group].shift.load(std::memory_order_acquire);
    if (shift == guide::no_bins) return count_search(group), group * group_size;
    const std::size_t bin = group * group_size + std::min((host - groups_[group]) >> shift, group_size - 1);
    prefetch_line(&bins_[bin]);
    return bin;
  }
  [[nodiscard]] std::size_t hint_in(std::size_t bin) const noexcept {
    if (groups_.empty()) return 0;
    const std::size_t hint = bin / group_size * group_size + bins_[bin];
    prefetch_line(&runs_[hint]);
    prefetch_line(bytes_at(address_of(&runs_[hint]) + 64));
    return hint;
  }
  /// The run that holds `host` or ends there, given the index of a run that starts no later. Null if there is none.
  [[nodiscard]] const segment* finish_search(std::size_t hint, address host) const noexcept {
    if (runs_.empty()) return nullptr;
    // A good hint is seldom more than two short, and a step that needs no branch cannot be mispredicted.
    if (hint + 2 < runs_.size())
      hint += (runs_[hint + 1].host <= host ? 1 : 0) + (runs_[hint + 2].host <= host ? 1 : 0);
    std::size_t stride = 1;
    for (; hint + stride < runs_.size() && runs_[hint + stride].host <= host; stride *= 2) hint += stride;
    while ((stride /= 2) != 0) hint += hint + stride < runs_.size() && runs_[hint + stride].host <= host ? stride : 0;
    return host - runs_[hint].host <= runs_[hint].size ? &runs_[hint] : nullptr;
  }
  [[nodiscard]] const segment* find(address host) const noexcept {
    return finish_search(hint_in(find_bin(host)), host);
  }

  /// The image offset of `host`, which must lie in a run or at its end.
  [[nodiscard]] std::uint64_t offset_of(address host) const noexcept {
    const segment* run = find(host);
    FERRY_ASSERT(run != nullptr);
    return run->offset + (host - run->host);
  }

  /// The run or the scratch area that holds the offset or ends there. Null if there is none.
  [[nodiscard]] const segment* occupant_at(std::uint64_t offset) const noexcept;

  /// The offsets of that slot's scratch memory. Empty if it has none.
  [[nodiscard]] range scratch_for(address slot) const noexcept;

 private:
  static constexpr std::size_t group_size = 1024;
  static constexpr std::size_t fewest_to_index = 64;

  /// A group gets its bins once it has been searched a few times. A dense heap is planned by shifted ranges, and needs
  /// none.
  struct guide {
    static constexpr std::uint8_t no_bins = 64;

    std::atomic<std::uint8_t> shift{no_bins};
    std::atomic<std::uint32_t> searches{0};
  };

  void adopt(buffer<segment> runs);
  void index_shifted_ranges();
  void place_runs(const sorted_blocks& blocks);
  void place_scratch(const object_graph& walked);
  void start_groups_in(range indices) noexcept;
  void count_search(std::size_t group) const noexcept;

  bool is_first_ = true;
  listing listed_ = listing::complete;
  std::shared_ptr<const buffer<segment>> storage_;
  std::span<segment> runs_;
  buffer<segment> by_offset_;
  segment all_scratch_{};  // of a first layout
  std::vector<shifted_range> shifted_ranges_;
  boundaries shifted_starts_;
  std::vector<scratch_area> scratch_;  // in the order of their slots
  std::size_t size_ = 0;
  std::size_t alignment_ = 256;
  std::size_t block_count_ = 0;
  bool uniform_ = true;

  // Each group of runs divides its addresses into equal bins, and a bin names the last run that starts no later.
  std::vector<std::uint64_t> groups_;
  mutable std::vector<guide> guides_;
  buffer<std::uint16_t> bins_;
};

}  // namespace ferry::detail
