// Tells which host memory may be read or written, without faulting on it.
#pragma once

#include "support/bytes.hpp"
#include "support/spin_mutex.hpp"

#include <array>
#include <atomic>

#include <vector>

namespace ferry::detail {

enum class access { read, write };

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

 private:
  /// The whole of the heap that `brk` grows, if it holds those pages and is one accessible mapping. Otherwise empty.
  [[nodiscard]] range heap_around(range pages, access kind) const;
  /// The run of accessible mappings that holds `where`, or an empty range at `where`.
  [[nodiscard]] range run_in_snapshot(address where, access kind) const;
  void take_snapshot() const;

  mutable std::atomic<unsigned> questions_{0};
  mutable std::atomic<unsigned> bytes_asked_{0};
  mutable std::atomic<bool> has_snapshot_{false};
  mutable std::array<std::atomic<address>, 2> heap_end_{};  // for each kind of access, once it has been confirmed
  mutable spin_mutex snapshot_mutex_;
  mutable std::vector<range> readable_;
  mutable std::vector<range> writable_;
};

}  // namespace ferry::detail
