// Tells which host memory may be read or written, without faulting on it.
#pragma once

#include "support/bytes.hpp"
#include "support/spin_mutex.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

namespace ferry::detail {

enum class access { read, write };

/// Whether the process has a mapping there, with any protection. It takes one quick call, and no page fault.
bool is_mapped(address byte) noexcept;

/// Answers its first questions with a system call or two each, and the rest from one snapshot of the process's
/// mappings. A snapshot goes stale, so each call of ferry's makes a probe of its own, which costs nothing. Any number
/// of threads may share one.
class mapping_probe {
 public:
  /// Returns accessible bytes around `wanted.begin`. They cover `wanted`, or else end where access ends, and are empty
  /// if the first byte is not accessible. They are whole pages or mappings, so callers can cache them.
  ///
  /// An answer that falls short of `wanted` takes the snapshot. So to look for a terminator, ask for one byte at a
  /// time.
  [[nodiscard]] range accessible(range wanted, access kind) const;

  /// For a value that is most likely no address at all. A no costs as little as a yes.
  [[nodiscard]] bool is_accessible(address byte, access kind) const;
  /// Whether the value is an address below 2^48 in a mapping with any protection, as each of a GPU's is, or at the end
  /// of one. It takes the snapshot, and then rules out most numbers without a search.
  [[nodiscard]] bool is_reserved(address value) const {
    return all_.is_near_a_mapping(value) && (has_mapping(value) || has_mapping(value - 1));
  }
  /// Reads the process's mappings now, so that many such questions need not wait for that later.
  void read_mappings_ahead() const { below_heap_.take(); }

 private:
  /// The process's mappings that start below some address, read when they are first asked about.
  class snapshot {
   public:
    explicit snapshot(address end) noexcept : end_(end) {}

    [[nodiscard]] bool is_taken() const noexcept { return is_taken_; }
    /// Call it once it is taken. True if /proc cannot be read.
    [[nodiscard]] bool is_empty() const noexcept { return readable_.empty(); }
    /// The run of accessible mappings that holds `where`, or an empty range at `where`.
    [[nodiscard]] range run_at(address where, access kind);
    [[nodiscard]] bool is_near_a_mapping(address value) {
      if (!is_taken_) take();
      return used_regions_[std::min(value / region_size, region_count)];
    }
    /// Call it once it is taken.
    [[nodiscard]] bool maps(address byte) const noexcept;
    void take();

   private:
    static constexpr address region_size = address{1} << 32U;
    static constexpr address region_count = address{1} << 16U;

    address end_;
    std::atomic<bool> is_taken_{false};
    spin_mutex mutex_;
    std::vector<bool> used_regions_;  // and a false one for all values beyond them
    std::vector<range> mapped_;
    std::vector<range> readable_;
    std::vector<range> writable_;
  };

  [[nodiscard]] bool has_mapping(address byte) const;
  /// The whole of the heap that `brk` grows, if it holds those pages and is one accessible mapping. Otherwise empty.
  [[nodiscard]] range heap_around(range pages, access kind) const;
  static address start_of_heap() noexcept;

  mutable std::atomic<unsigned> questions_{0};
  mutable std::atomic<unsigned> bytes_asked_{0};
  mutable std::array<std::atomic<address>, 2> heap_end_{};  // for each kind of access, once it has been confirmed
  mutable snapshot all_{everything.end};
  /// Numbers and short texts that look like addresses mostly lie there, and few mappings do.
  mutable snapshot below_heap_{start_of_heap()};
};

}  // namespace ferry::detail
