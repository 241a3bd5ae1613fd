// What this process may use of the machine, and the user's caps on that.
#pragma once

#include "support/bytes.hpp"

#include <sched.h>

#include <cstddef>
#include <vector>

namespace ferry::detail {

inline constexpr unsigned most_threads = 16;

struct cpu_allowance {
  unsigned threads;  ///< from 1 to `most_threads`, the caller included
  cpu_set_t cores;   ///< empty if not known
};

/// What one call from this thread may use.
cpu_allowance callers_allowance() noexcept;

/// All that are online, whether this process may use them or not.
unsigned machine_cores() noexcept;

/// The cap on pinned staging for each device.
std::size_t staging_budget() noexcept;

/// Memory and swap together.
std::size_t host_memory_size() noexcept;

/// A snapshot of the process's mappings, for probing a pointer without touching what it points to.
class memory_map {
 public:
  memory_map();

  /// How many bytes from `first` on are readable, or writable too.
  [[nodiscard]] std::size_t accessible_from(address first, bool for_writing) const noexcept;

 private:
  std::vector<range> readable_;
  std::vector<range> writable_;
};

}  // namespace ferry::detail
