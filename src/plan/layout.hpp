// Where each byte of the host structure lies in the image. A layout never changes; only rebuild() makes a new one.
//
// Blocks that overlap or touch form a run, which is moved as a whole. Runs keep the host's order and have padding
// between them, so addresses translate both ways by searching one list.
#pragma once

#include "core/object_graph.hpp"
#include "core/schedule.hpp"
#include "plan/blocks.hpp"
#include "support/assert.hpp"
#include "support/boundaries.hpp"
#include "support/buffer.hpp"

#include <atomic>
#include <optional>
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

class layout {
 public:
  /// Throws `alignment_conflict`.
  layout(const sorted_blocks& blocks, const object_graph& walked);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t alignment() const noexcept { return alignment_; }
  [[nodiscard]] std::size_t block_count() const noexcept { return block_count_; }
  [[nodiscard]] std::span<const segment> runs() const noexcept { return runs_; }
  [[nodiscard]] range span_of_runs() const noexcept {
    return runs_.empty() ? range{} : range{runs_[0].offset, runs().back().in_image().end};
  }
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
    __builtin_prefetch(&bins_[bin]);
    return bin;
  }
  [[nodiscard]] std::size_t hint_in(std::size_t bin) const noexcept {
    if (groups_.empty()) return 0;
    const std::size_t hint = bin / group_size * group_size + bins_[bin];
    __builtin_prefetch(&runs_[hint]);
    __builtin_prefetch(bytes_at(address_of(&runs_[hint]) + 64));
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

  /// The host address of an offset in a run, or at its end.
  [[nodiscard]] std::optional<address> host_at(std::uint64_t offset) const noexcept;

  /// Whether a held block has its type's alignment, or, if `forced`, starts at a multiple of it.
  [[nodiscard]] bool keeps_alignment(address host, std::size_t alignment, bool forced) const noexcept {
    return alignment <= alignment_ && (offset_of(host) - (forced ? 0 : host)) % alignment == 0;
  }

  /// The offsets of that slot's scratch memory. Empty if it has none.
  [[nodiscard]] range scratch_for(address slot) const noexcept;

  /// Whether the offset is in scratch memory, or at its end.
  [[nodiscard]] bool is_scratch(std::uint64_t offset) const noexcept {
    return !scratch_.empty() && offset >= scratch_.front().offsets.begin && offset <= size_;
  }

 private:
  static constexpr std::size_t group_size = 1024;
  static constexpr std::size_t fewest_to_index = 64;

  struct scratch_area {
    address slot;
    range offsets;
    std::size_t alignment;
  };

  /// A group gets its bins once it has been searched a few times. A dense heap is planned by shifted ranges, and needs
  /// none.
  struct guide {
    static constexpr std::uint8_t no_bins = 64;

    std::atomic<std::uint8_t> shift{no_bins};
    std::atomic<std::uint32_t> searches{0};
  };

  void place_runs(const sorted_blocks& blocks);
  void place_scratch(const object_graph& walked);
  void start_groups_in(range indices) noexcept;
  void count_search(std::size_t group) const noexcept;

  buffer<segment> runs_;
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
